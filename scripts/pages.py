"""Rewrites the parts of a docs page that scripts measure."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (columns, ["---"] * len(columns), *rows))


def rewrite(page: Path, name: str, text: str) -> None:
    """Put `text` between `<!-- name -->` and the next `<!-- end -->`."""
    block = re.compile(rf"(?<=<!-- {re.escape(name)} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(block.sub(lambda _: f"\n{text}\n", page.read_text(encoding="utf-8"), count=1), encoding="utf-8")
