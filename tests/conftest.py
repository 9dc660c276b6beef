import jax
import pytest

import fgdqn
from fgdqn.core import mappings, process, runtime
from fgdqn.store.load import read_summary

process.own()
runtime.devices()  # JAX starts as it does for the command, whichever test comes first


@pytest.fixture(autouse=True, scope="module")
def room_for_programs():
    """Between files, so that no test that counts compilations sees them forgotten."""
    if mappings.in_use() > 0.75 * mappings.MOST:
        jax.clear_caches()


@pytest.fixture
def train(tmp_path_factory):
    """Trains one job from a line of overrides, and gives its summary with the folder added."""

    def run(line):
        folder = tmp_path_factory.mktemp("run")
        fgdqn.train(*line.split(), folder=folder)
        return read_summary(folder) | {"folder": folder}

    return run
