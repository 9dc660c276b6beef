"""Reads and writes overrides in Hydra's grammar, and expands sweeps as its basic sweeper does."""

import itertools
import json
import math
import re
from collections.abc import Iterable
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString

from fgdqn.core.errors import Refusal

MOST_JOBS = 100_000
OPTIONAL_GROUPS = ("preset", "replay", "experiment")
GROUPS = ("env", "agent", "behavior", "network", "optimizer", *OPTIONAL_GROUPS)
RESERVED_WORDS = ("null", "true", "false", "inf", "nan")

# The pieces of a value. Brackets, commas and `=` lie between them.
QUOTED = r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' """
DICT_KEY = r"(?<=[{,]) \s*[\w.-]+\s*:"
INTERPOLATION = r"\$\{[^}]*\}"
BARE_TEXT = rf"""(?![\s']) (?: {INTERPOLATION} | \\. | [^][{{}}(),="] )+"""
NEEDS_QUOTES = re.compile(r"[^\x00-\x7f]|['~#&!;<>^`]")
ESCAPE = re.compile(r"\\([][\\(){}:=, \t])")


class Reader:
    def __init__(self, loader: ConfigLoader) -> None:
        self._parser = OverridesParser.create(loader)

    def read(self, word: str) -> Override:
        """The override keeps the word as its `input_line`, without the quotes that only Hydra needs."""
        key, _, value = word.partition("=")
        if key.removeprefix("+") in OPTIONAL_GROUPS and not value.startswith("{"):
            word = word.removeprefix("+")  # `+experiment=NAME` is a habit, but the group is in the defaults list
        (override,) = self._parser.parse_overrides([with_quotes(word)])
        override.input_line = word
        return override

    def expand(self, overrides: Iterable[Override]) -> Iterable[tuple[Override, ...]]:
        """The overrides of each job of a sweep. Of two with the same key, the later takes the place of the earlier."""
        by_key: dict[str, Override] = {}
        for override in overrides:
            key = override.get_key_element()
            if key in by_key and isinstance(override.value(), dict):  # which a single job would merge
                raise Refusal(
                    f"In a sweep, {override.input_line} would replace {by_key[key].input_line}. "
                    f"Write its entries as {key}.KEY=VALUE."
                )
            by_key[key] = override
        columns = [spellings(override) for override in by_key.values()]
        if math.prod(map(len, columns)) > MOST_JOBS:
            raise Refusal(f"This sweep has more than {MOST_JOBS:,} jobs. Split it, or use seeds=N inside each job.")
        return itertools.product(*([self.read(word) for word in column] for column in columns))


def spellings(override: Override) -> list[str]:
    """A word for each of the override's values, in the sweeper's spelling: 1e-3 becomes 0.001."""
    if not override.is_sweep_override():
        values = [override.get_value_element_as_str()]
    elif override.is_discrete_sweep():
        values = list(itertools.islice(override.sweep_string_iterator(), MOST_JOBS + 1))
    else:
        values = []
    if not values:
        raise Refusal(f"{override.input_line} gives no list of values. Write them as a,b,c or range(N).")
    words = [f"{override.get_key_element()}={value}" for value in values]
    typed = str(override.input_line)
    return words if with_quotes(typed) == typed else [_without_quotes(word) for word in words]


def as_typed(word: str) -> str:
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
