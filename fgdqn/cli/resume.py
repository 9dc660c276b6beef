"""`fgdqn resume`."""

import argparse
from pathlib import Path


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="fgdqn resume", description="Finish an interrupted run or sweep, or extend a finished one."
    )
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("changes", nargs="*", metavar="key=value", help="steps, seeds, checkpoint_seconds, tensorboard")
    args = parser.parse_args(argv)

    from fgdqn.cli.watch import run_watched, show
    from fgdqn.running.reopen import reopened

    with reopened(args.folder, args.changes) as left:
        if not left.jobs and not left.faults:
            print(f"Nothing is left to do in {args.folder}. Add steps=N to train for longer.")
        failures = run_watched(args.folder, left.jobs, left.steps)
        return show(
            args.folder, [folder for folder in left.folders if folder not in left.faults], failures | left.faults
        )
