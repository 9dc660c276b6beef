"""The command line that every peer shares: DQN with Adam, one environment, and one update each step."""

import argparse
import json
import time
from collections.abc import Callable

CAPACITY, TARGET_PERIOD, EPSILON, STEP_SIZE = 50_000, 100, 0.1, 1e-3


def measure(prepare: Callable[[argparse.Namespace], Callable[[], object]]) -> None:
    """`prepare` compiles and warms up, and gives the function to time. Prints microseconds per step and seed."""
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=["cartpole", "forest", "acrobot"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--hidden", type=json.loads, default=[64, 64])
    parser.add_argument("--batch", type=int, default=128)
    work = parser.parse_args()
    train = prepare(work)
    started = time.perf_counter()
    train()
    print(json.dumps({"step_us": 1e6 * (time.perf_counter() - started) / (work.steps * work.seeds)}))
