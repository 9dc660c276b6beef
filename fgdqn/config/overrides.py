"""Reads and writes overrides in Hydra's grammar."""

import itertools
import json
import re
from collections.abc import Iterable
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString

from fgdqn.core.errors import Refusal

OPTIONAL_GROUPS = ("preset", "replay", "experiment")
GROUPS = ("env", "agent", "behavior", "memory", "network", "optimizer", *OPTIONAL_GROUPS)
RESERVED_WORDS = ("null", "true", "false", "inf", "nan")

# The pieces of a value. Brackets, commas and `=` lie between them.
QUOTED = r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' """
DICT_KEY = r"(?<=[{,]) \s*[\w.-]+\s*:"
INTERPOLATION = r"\$\{[^}]*\}"
BARE_TEXT = rf"""(?![\s']) (?: {INTERPOLATION} | \\. | [^][{{}}(),="] )+"""
NEEDS_QUOTES = re.compile(r"[^\x00-\x7f]|['~#&!;<>^`]")
ESCAPE = re.compile(r"\\([][\\(){}:=, \t])")


def read(words: Iterable[str]) -> list[Override]:
    """Inside a Hydra session. Each override keeps its word as `input_line`, without the quotes that Hydra needs."""
    parser, overrides = OverridesParser.create(GlobalHydra.instance().config_loader()), []
    for word in words:
        key, _, value = word.partition("=")
        if key.removeprefix("+") in OPTIONAL_GROUPS and not value.startswith("{"):
            word = word.removeprefix("+")  # `+experiment=NAME` is a habit, but the group is in the defaults list
        (override,) = parser.parse_overrides([with_quotes(word)])
        override.input_line = word
        overrides.append(override)
    return overrides


def spellings(override: Override, most: int = 1) -> list[str]:
    """A word for each of the override's first values, in the sweeper's spelling: 1e-3 becomes 0.001."""
    if not override.is_sweep_override():
        values = [override.get_value_element_as_str()]
    elif override.is_discrete_sweep():
        values = list(itertools.islice(override.sweep_string_iterator(), most))
    else:
        values = []
    if not values:
        raise Refusal(f"{override.input_line} gives no list of values. Write them as a,b,c or range(N).")
    words = [f"{override.get_key_element()}={value}" for value in values]
    typed = str(override.input_line)
    return words if with_quotes(typed) == typed else [_without_quotes(word) for word in words]


def for_hydra(overrides: Iterable[Override]) -> list[str]:
    """The words that Hydra is given. It cannot read `replay=null`, which means the same as leaving the group out."""
    words = []
    for override in overrides:
        word = with_quotes(str(override.input_line))
        # A key inside a section is set with or without `+`, whether or not it exists. The schema finds misspellings.
        inside_section = "." in override.key_or_group or isinstance(override.value(), dict)
        if inside_section and not (override.is_delete() or override.is_hydra_override()):
            word = "++" + word.lstrip("+")
        if not chooses_nothing(override):
            words.append(word)
    return words


def chooses_nothing(override: Override) -> bool:
    return override.key_or_group in GROUPS and override.value() is None and not override.is_delete()


def recorded(override: Override) -> list[str]:
    """The words that a run stores for an override. They have one spelling, so that reports can compare them."""
    if override.is_hydra_override() and override.key_or_group != "hydra.searchpath":
        return []
    if override.is_delete():
        return [str(override.input_line)]
    if (assigned := assignments(override)) and override.key_or_group not in assigned:
        return [f"{key}={literal(value)}" for key, value in assigned.items()]  # a job may use only some of them
    return [_without_escapes(word) for word in spellings(override)]


def _without_escapes(word: str) -> str:
    """Without the backslashes that the sweeper puts before a colon or an inner space, where none is needed."""
    if re.search(r"""['"[{]""", word):
        return word
    return re.sub(r"(\\\\)|\\(:)|(?<=\w)\\( )(?=\w)", lambda found: found[1] or found[2] or found[3], word)


def with_quotes(word: str) -> str:
    """Hydra reads accents, other scripts and some signs only between quotes, so `a=é,b` becomes `a="é",b`."""
    key, equals, value = word.partition("=")
    if not NEEDS_QUOTES.search(value):
        return word

    def quote(piece: re.Match[str]) -> str:
        if not NEEDS_QUOTES.search(piece["text"] or ""):
            return piece[0]
        return QuotedString(ESCAPE.sub(r"\1", piece["text"].rstrip()), Quote.double).with_quotes()

    has_dict = "{" in re.sub(INTERPOLATION, "", value)
    left_alone = f"{QUOTED} | {DICT_KEY}" if has_dict else QUOTED
    return key + equals + re.sub(f"{left_alone} | (?P<text>{BARE_TEXT})", quote, value, flags=re.VERBOSE)


def _without_quotes(word: str) -> str:
    bare = word.replace('"', "")
    return bare if with_quotes(bare) == word else word


def literal(value: Any) -> str:
    """Plain data as the value of an override."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(literal, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    is_plain_word = value.isidentifier() and value.lower() not in RESERVED_WORDS
    return value if is_plain_word else QuotedString(value, Quote.double).with_quotes()


def assignments(override: Override) -> dict[str, Any]:
    """The keys that an override sets, with their values: `agent={a:1,b:2}` sets `agent.a` and `agent.b`."""
    key, value = override.key_or_group, override.value()
    if override.is_delete() or override.package is not None:
        return {}
    if key in GROUPS and isinstance(value, dict):
        return {f"{key}.{name}": item for name, item in value.items()}
    return {key: value}


def assigned_keys(overrides: Iterable[Override]) -> set[str]:
    """Those that no later `~key` takes back."""
    keys = set[str]()
    for override in overrides:
        keys = keys - {override.key_or_group} if override.is_delete() else keys | assignments(override).keys()
    return keys
