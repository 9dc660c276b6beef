"""Time fgdqn, alone and beside other trainers, and rewrite the tables of docs/explanation/performance.md.

Use an idle machine with Linux. A row is left out if it lacks what it needs, such as --peers or a package.
"""

import argparse

from benchmarks import product, python_environments, rivals
from pages import DOCS, rewrite_sections

SECTIONS = (
    python_environments.steps,
    python_environments.evaluation,
    python_environments.release,
    rivals.paper,
    rivals.sizes,
    rivals.images,
    product.features,
    product.commands,
)

if __name__ == "__main__":
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--repeats", type=int, default=1, help="of each race with other trainers")
    options.add_argument("--release", metavar="FOLDER", help="a checkout of the earlier version to compare with")
    options.add_argument(
        "--against",
        metavar="COMMAND",
        help='a further trainer: it takes cartpole|forest --steps N --seeds N, and ends by printing {"step_us": ...}',
    )
    options.add_argument(
        "--against-pqn", metavar="COMMAND", help="a trainer of one seed of PQN on Breakout, which ends in the same way"
    )
    rewrite_sections(DOCS / "explanation/performance.md", SECTIONS, __doc__, options)
