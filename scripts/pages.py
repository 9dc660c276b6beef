"""Rewrites the parts of a docs page that scripts measure."""

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (columns, ["---"] * len(columns), *rows))


def rewrite(page: Path, name: str, text: str) -> None:
    """Put `text` between `<!-- name -->` and the next `<!-- end -->`."""
    block = re.compile(rf"(?<=<!-- {re.escape(name)} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(block.sub(lambda _: f"\n{text}\n", page.read_text(encoding="utf-8"), count=1), encoding="utf-8")


def rewrite_sections(
    page: Path,
    sections: Iterable[Callable[[argparse.Namespace], str | None]],
    description: str,
    *further_options: argparse.ArgumentParser,
) -> None:
    """A script's command line. Each section is a function that measures the block of `page` with its name.

    One that gives None lacks what it needs, and its block stays.
    """
    named = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description, parents=further_options)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(named)} (default: all)")
    parser.add_argument("--peers", metavar="PYTHON", help="of an environment with scripts/peers/requirements.txt")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(named):
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(named)}")
    for name in arguments.sections or named:
        if (text := named[name](arguments)) is not None:
            rewrite(page, name, text)
