"""`fgdqn diagnose` names the reason why each job fell short, and tries a fix on fresh seeds.

    fgdqn diagnose outputs/courier/first

It adds `diagnosis.png` and `diagnosis.json` to each job's folder. One that stops early also leaves its trials in
`.diagnosis/`, from which the next call carries on. With `--seconds`, a job that has a whole diagnosis keeps it. The
fields are:

- `cause` is one word, `second_cause` is another or null, and `causes` lists them. `explanation` holds the printed
  paragraphs.
- `evidence` holds the figures: `model` (`exact`, `estimated` or null), `result`, `optimum` or `goal`, `random_play`,
  the `signs` by cause, the `likely` cause of the first line, the `losses` of the stages, and under `contradicted` any
  cause that was dropped. For a log it has the `estimates` of the `run`, the `logged` behaviour and the `exact`
  solution, and the share of `other_actions`.
- `mend` is the fix, as a list of overrides, and `command` is the whole command. Both are null if nothing helped.
- `before` and `after` are the mean `metric` without and with the fix. Higher is better. The metric is `value`,
  `return`, `gain`, `mean_reward`, `value_estimate`, or the share of seeds that stay `bounded`.
- `baseline` has the `seed` and `before` of each run without the fix, the job's own included. `fresh_seeds` has the
  `seed`, `before` and `after` of each run with it. There, `before` is the baseline's mean if the seed is not in it.
- `trials` has every `change` that was tried. `complete` is false if it stopped early, and `left` lists the changes
  that it could not judge.
"""

import argparse
import shlex
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from fgdqn.core.errors import Refusal
from fgdqn.execution import processes
from fgdqn.execution.signals import exit_on_signals, handling
from fgdqn.system import process

if TYPE_CHECKING:
    from fgdqn.diagnosis.result import Diagnosis

PYTHON_START = 0.3  # seconds before this module runs


def main(argv: list[str]) -> int:
    began = time.monotonic() - PYTHON_START
    parser = argparse.ArgumentParser(
        prog="fgdqn diagnose", description="Say why each job fell short, and try a fix on fresh seeds."
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run or a sweep")
    parser.add_argument(
        "--seconds", type=float, metavar="N", help="stop after so long. A second call carries on from there"
    )
    args = parser.parse_args(argv)
    with exit_on_signals(lambda: ""), process.importing():
        processes.start(seeds=2)  # it imports JAX while this process does
        from fgdqn.diagnosis.folder import diagnose_folders
        from fgdqn.diagnosis.result import Suspicion
        from fgdqn.results.labels import printable

    def tell(message: str) -> None:
        print(printable(message), file=sys.stderr)

    status = 0
    with handling(signal.default_int_handler, signal.SIGTERM):  # so that the trial under way is saved
        for found in diagnose_folders([args.folder], args.seconds, tell, began):
            if isinstance(found, Refusal):
                tell(f"Left out: {found}")
                status = 1
            elif isinstance(found, Suspicion):
                place = f"{found.folder}: " * (found.folder != args.folder)
                print(printable(f"{place}{found.text}"), flush=True)
            else:
                _show(found)
    return status


def _show(diagnosis: "Diagnosis") -> None:
    from fgdqn.cli.display import print_table, terminal
    from fgdqn.diagnosis.causes.cause import loss_of
    from fgdqn.diagnosis.folder import FILE, PICTURE
    from fgdqn.diagnosis.wording import METRICS, STAGES
    from fgdqn.results.labels import printable
    from fgdqn.results.tables import Table, number

    console, evidence = terminal(), diagnosis.evidence
    headline, *paragraphs = diagnosis.explanation
    console.print(f"\n{printable(diagnosis.folder)}", soft_wrap=True)
    console.print(f"Cause: {' and '.join(diagnosis.causes)}. {headline}", style="bold")
    for paragraph in paragraphs:
        console.print(f"\n{printable(paragraph)}")
    if losses := evidence.get("losses"):
        print_table(console, Table([{"policy": STAGES[stage], "loses": loss_of(evidence, stage)} for stage in losses]))
    if diagnosis.mend and diagnosis.metric and diagnosis.before is not None and diagnosis.after is not None:
        before, after = (
            number(each, diagnosis.after - diagnosis.before) for each in (diagnosis.before, diagnosis.after)
        )
        console.print(f"\nFix: {printable(shlex.join(diagnosis.mend))}", style="bold", soft_wrap=True)
        console.print(
            f"The {METRICS[diagnosis.metric]} went from {before} on {len(diagnosis.baseline)} seeds to {after} on "
            f"{len(diagnosis.fresh_seeds)} fresh ones."
        )
        console.print(f"  {printable(diagnosis.command)}", soft_wrap=True)
    console.print(f"\nDiagnosis: {printable(diagnosis.folder / FILE)}", soft_wrap=True)
    console.print(f"Picture: {printable(diagnosis.folder / PICTURE)}", soft_wrap=True)
