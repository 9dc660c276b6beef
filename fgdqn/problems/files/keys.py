"""The keys of an .npz, JSON or YAML file. One that is misspelt must not be taken for one that is absent."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from typing import Any

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.problems.files import extras
from fgdqn.problems.files.doubts import doubt
from fgdqn.problems.files.numbers import as_number, quoted

MODEL_KEYS = ("P", "R", "features", "start", "terminal", "state_names", "action_names")
KEYS = {key.lower(): key for key in (*MODEL_KEYS, "P_axes", "R_axes", "features_axes", "gamma")}
OTHER_NAMES = {  # of arrays, in a file that was written for another program. Without spaces and underscores
    "P": r"(p|t|tx|trans|transitions?)(mat|matrix|matrices|tensor|probs?|probability|probabilities)?",
    "R": r"(r|rewards?)(mat|matrix|matrices|tensor)?",
    "cost": r"(c|costs?)(mat|matrix|matrices|tensor)?",
    "start": r"d0|mu0|isd|(start|initial)(state)?(dist|distrib|distribution)",
}
PROPER_KEYS = {extras.ENDING: "terminal", "where episodes start": "start"}
MOST_LEAVES = 100_000  # that an unknown key is judged by; YAML's aliases can make any number


def entries(document: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """The entries under their proper keys, with either R or cost; and the file's own name for each that differs."""
    if not isinstance(document, dict):
        raise Refusal("it must hold a mapping with the keys P and R.")
    given, unknown = {}, {}
    for written, value in document.items():
        if value is None or (isinstance(value, str) and value in ("", "null", "~")):
            continue
        key = _proper_key(written, value)
        if key in given:
            raise Refusal(f"{key} is given twice. Remove one.")
        if key:
            given[key] = value
        elif not extras.is_note(written):
            unknown[written] = value
    renamed = {} if "P" in given and "R" in given else _other_names(unknown, given)
    given |= {key: unknown.pop(written) for key, written in renamed.items()}
    if "P" not in given or not {"R", "cost"} & given.keys():
        missing = "R" if "P" in given else "P"
        raise Refusal(f"{missing} is missing. It needs P, and R or cost, and has {quoted(', '.join(document))}.")
    if "R" in given and "cost" in given:
        raise Refusal(extras.both_payoffs("key", renamed["cost"]))
    for written, value in unknown.items():
        _require_harmless(written, value, given)
    extras.warn_ignored(list(unknown))
    return given, renamed


def _other_names(unknown: dict[str, Any], given: dict[str, Any]) -> dict[str, str]:
    """For each absent key, the array that goes by another of its usual names."""
    arrays, found = [written for written, value in unknown.items() if shape_of(value)], {}
    for key, pattern in OTHER_NAMES.items():
        names = [written for written in arrays if re.fullmatch(pattern, "".join(extras.words_of(written)))]
        if names and key not in given:
            if len(names) > 1:
                raise Refusal(f"both {quoted(names[0])} and {quoted(names[1])} could be {key}. Remove one.")
            found[key] = names[0]
    return found


def shape_of(value: Any) -> tuple[int, ...]:
    """The shape that nested lists have, going by the first of each."""
    if isinstance(value, list):
        return (len(value), *(shape_of(value[0]) if value else ()))
    return getattr(value, "shape", ())


def _proper_key(written: str, value: Any) -> str | None:
    key = written.strip().lower()
    if key in ("states", "actions") and len(shape_of(value)) == 1:
        return f"{key[:-1]}_names"
    return "gamma" if extras.is_discount(written) else KEYS.get(key)


def _require_harmless(written: str, value: Any, given: dict[str, Any]) -> None:
    absent = [key.lower() for key in MODEL_KEYS if key not in given]
    near = get_close_matches(written.lower(), absent, n=1, cutoff=0.65)
    if near and written.lower() not in ("states", "actions", "name"):
        doubt(f"{quoted(written)} is not a known key. Rename it to {KEYS[near[0]]}, or remove it.")
    if {"axes", "axis", "layout"}.intersection(extras.words_of(written)):
        doubt(extras.unread("key", written, "the order of axes", "P_axes or R_axes"))
    if _is_prose(value, given):
        return
    if meaning := extras.meaning_of(written) or _meaning_of_value(value, given):
        proper_key = PROPER_KEYS.get(meaning)
        doubt(extras.unread("key", written, meaning, None if proper_key in given else proper_key))


def _is_prose(value: Any, given: dict[str, Any]) -> bool:
    """Several words, or a date."""
    if isinstance(value, list | dict) or shape_of(value):
        return False
    text = str(value)
    return len(extras.words_of(text)) > 1 and as_number(text) is None and text not in _state_names(given)


def _state_names(given: dict[str, Any]) -> set[str]:
    return set(islice(_leaves(given.get("state_names", [])), MOST_LEAVES))


def _meaning_of_value(value: Any, given: dict[str, Any]) -> str | None:
    if isinstance(value, dict):
        return next(filter(None, map(extras.meaning_of, value)), None)
    if "terminal" in given or not shape_of(value):
        return None
    values = set(islice(_leaves(value), MOST_LEAVES))
    by_state = shape_of(value)[0] in shape_of(given["P"])
    some_states = bool(values) and values < _state_names(given)
    return extras.ENDING if some_states or (by_state and extras.are_flags(values)) else None


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, np.ndarray):
        yield from map(str, value.flat)
    elif isinstance(value, list) and value:
        for item in value:
            yield from _leaves(item)
    else:
        yield "" if isinstance(value, list | dict) else str(value)
