"""Rewrites the verdict tables of docs/results.md, and its figures, from a folder that `fgdqn reproduce` wrote.

python scripts/update_results.py DIR
"""

import argparse
import json
import re
import shutil
from pathlib import Path
from typing import Any

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"(<!-- verdicts: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
HEADINGS = {"paper": "Ours, as published", "tuned": "Ours, equally tuned", "default": "Ours"}


def table(claims: list[dict[str, Any]]) -> str:
    """One experiment's claims: a row for each statement, and a column for each arm."""
    arms = list(dict.fromkeys(claim["arm"] for claim in claims))
    rows = [["Statement, and its rule", "Published", *(HEADINGS[arm] for arm in arms)], ["---"] * (2 + len(arms))]
    for statement in dict.fromkeys(claim["claim"] for claim in claims):
        own = {claim["arm"]: claim for claim in claims if claim["claim"] == statement}
        found = [f"**{own[arm]['verdict']}**: {own[arm]['measured']}" if arm in own else "" for arm in arms]
        first = own[arms[0]]
        rows.append([f"{statement}<br><sub>{first['rule']}</sub>".replace("*", r"\*"), first["published"], *found])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def update(folder: Path, docs: Path = DOCS) -> None:
    """Experiments that the folder lacks stay as they are."""
    claims = json.loads((folder / "claims.json").read_bytes())
    if (folder / "unfinished.json").exists() or any(claim["departures"] for claim in claims):
        raise SystemExit(f"{folder} is unfinished or departs from the published setting. Run fgdqn reproduce afresh.")

    def rewritten(block: re.Match[str]) -> str:
        opening, name, closing = block.groups()
        own = [claim for claim in claims if claim["experiment"] == name]
        if not own:
            return block[0]
        shutil.copyfile(folder / "figures" / f"{name}.png", docs / "images" / f"results-{name}.png")
        return f"{opening}\n![The runs of {name}](images/results-{name}.png)\n\n{table(own)}\n{closing}"

    page = docs / "results.md"
    page.write_text(BLOCK.sub(rewritten, page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    update(parser.parse_args().folder)
