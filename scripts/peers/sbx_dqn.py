"""SBX's DQN, one seed on one core. Its network always has two equal hidden layers."""

from functools import partial

import sb3
import work
from sbx import DQN

if __name__ == "__main__":
    work.measure(partial(sb3.prepare, kind=DQN))
