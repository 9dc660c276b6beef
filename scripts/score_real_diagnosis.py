"""Plants failures in third-party environments, and scores `fgdqn diagnose` on them.

    python scripts/score_real_diagnosis.py report      # goes on where an earlier call stopped

The failing run and its diagnosis are commands of their own, whose CPU time is compared.
"""

import argparse
import json
import math
import resource
import shlex
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path
from statistics import median
from typing import Any

from leaderboard import WITH_SUITE
from pages import table
from real_failures import HALVES, Task

import fgdqn
from fgdqn.results.verdict import earnings

SEED = 7000
FURTHER = "seed=7100 seeds=2 eval_every=1e9"  # on which neither the run nor its diagnosis has trained
FAILED, HEALTHY = 0.2, 0.1  # shares lost of what the healthy line earns over random play

Row = dict[str, Any]


def command(*words: object) -> tuple[float, float]:
    """Runs fgdqn. Gives its CPU seconds, and the seconds until the first line of its standard output."""
    used, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    line = [sys.executable, "-m", "fgdqn", *map(str, words)]
    with subprocess.Popen(line, env=WITH_SUITE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        waited = time.monotonic() - began
        process.stdout.read()
    now = resource.getrusage(resource.RUSAGE_CHILDREN)
    return now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime, waited


def earned(folder: Path, random: float | None = None) -> tuple[float, float]:
    """By the greedy policies and by random play. A seed that diverged earns what `random` play does."""
    setting = fgdqn.load(folder).settings[0]
    greedy, at_random = earnings(setting) if setting.counted else ([], [])
    random = sum(at_random) / len(at_random) if random is None else random
    return (sum(greedy) + random * (len(setting.seeds) - len(greedy))) / len(setting.seeds), random


def on_further_seeds(words: list[str], folder: Path, random: float | None = None) -> tuple[float, float]:
    if not folder.exists():
        fgdqn.train(*words, *FURTHER.split(), folder=folder)
    return earned(folder, random)


def planted(task: Task, cause: str, plant: str, folder: Path) -> Row:
    """Trains the run. A failure counts only if the line without the plant does clearly better."""
    cured, random = on_further_seeds(task.healthy.split(), folder.parent / "cured")
    shutil.rmtree(folder, ignore_errors=True)
    seconds, _ = command("train", *task.healthy.split(), *plant.split(), f"seed={SEED}", f"hydra.run.dir={folder}/run")
    result = earned(folder / "run", random)[0]
    lost = (cured - result) / (cured - random) if cured > random else math.nan
    diverged = bool(fgdqn.load(folder / "run").settings[0].having("diverged"))
    took = lost <= HEALTHY if cause == "none" else lost >= FAILED and diverged == (cause == "divergence")
    return {"cause": cause, "took": bool(took), "result": result, "cured": cured, "random": random, "seconds": seconds}


def diagnosed(row: Row, folder: Path) -> Row:
    seconds, waited = command("diagnose", folder / "run")
    found = json.loads((folder / "run" / "diagnosis.json").read_text())
    scored = {"said": found["causes"], "likely": found["evidence"].get("likely"), "mend": found["mend"]}
    scored |= {"cost": seconds / row["seconds"], "waited": waited}
    if found["mend"] and row["cause"] != "none":
        shutil.rmtree(folder / "fixed", ignore_errors=True)
        scored["after"] = on_further_seeds(shlex.split(found["command"])[2:], folder / "fixed", row["random"])[0]
    return scored


def summary(rows: list[Row]) -> str:
    failures, healthy = ([row for row in rows if (row["cause"] == "none") == well] for well in (False, True))
    causes = [(set(row["said"]), set(row["cause"].split("+"))) for row in failures]
    counts = {
        "Failures with the right causes": [said == true for said, true in causes],
        "With one of two causes": [said < true for said, true in causes],
        "With `unknown`": [said == {"unknown"} for said, _ in causes],
        "With a wrong cause, or `none`": [bool(said - true - {"unknown"}) for said, true in causes],
        "With a right cause in the first line": [row["likely"] in row["cause"].split("+") for row in failures],
        "Whose command closes half of the gap on further seeds": [
            row.get("after", row["result"]) >= (row["result"] + row["cured"]) / 2 for row in failures
        ],
        "Healthy runs that are given a cause": [row["said"][0] not in ("none", "unknown") for row in healthy],
    }
    lines = [[name, f"{sum(flags)} of {len(flags)}"] for name, flags in counts.items()]
    lines.append(["Median CPU time for a failure, in runs", f"{median(row['cost'] for row in failures):.1f}"])
    lines.append(["Median seconds until the first line", f"{median(row['waited'] for row in rows):.1f}"])
    return table(["", "Score"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=HALVES)
    parser.add_argument("--out", type=Path, default=Path("outputs/real"))
    parser.add_argument("--only", default="", help="the cases with this text in their label")
    parser.add_argument("--plant-only", action="store_true", help="train the runs, and do not diagnose them")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for name, task in HALVES[args.half].items():
        for number, (cause, plant) in enumerate([("none", ""), *task.plants]):
            label, folder = f"{name} {number} {cause}: {plant}", args.out / name / str(number)
            file, wanted = folder / "score.json", args.only in label
            row = json.loads(file.read_text()) if file.exists() else {}
            if wanted and "said" not in row:
                row = row or planted(task, cause, plant, folder)
                row |= diagnosed(row, folder) if row["took"] and not args.plant_only else {}
                file.write_text(json.dumps(row))
                print(label, json.dumps(row), flush=True)
            rows += [row] * ("said" in row)
    if rows:
        print(summary(rows))


if __name__ == "__main__":
    main()
