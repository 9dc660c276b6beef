"""A compiled program and a Python generator take turns, whether the program calls back or is called again."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from fgdqn.execution.signals import handling
from fgdqn.system import callback
from fgdqn.training import exchange


@partial(jax.jit, static_argnames="layout")
def add_up(total, link, layout):
    def turn(total, message):
        total += message["number"] + message["pixels"].sum()
        return total, jnp.stack([total, -total])

    return exchange.take_turns(turn, total, link, layout)


def play(at_each_step=lambda: None):
    """The last total, the answers, and how often the program was called."""
    message, answers, calls = exchange.blank_message(number=(np.float32, ()), pixels=(np.uint8, (3,))), [], []

    def host():
        for number in range(4):
            at_each_step()
            message["number"], message["pixels"] = number, [200, 0, 100]
            answers.append((yield))

    def program(*arguments, layout):
        calls.append(layout)
        return add_up(*arguments, layout)

    return float(exchange.run(program, jnp.float32(0), host(), message, (2,))), answers, len(calls)


def on_a_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_the_program_calls_back_except_where_a_signal_could_raise():
    answers = [[total, -total] for total in (300, 601, 903, 1206)]
    assert on_a_thread(play) == (1206, answers, 1)
    with handling(signal.default_int_handler, signal.SIGINT):  # a shell has background jobs ignore it
        assert play() == (1206, answers, 4)


def test_the_host_keeps_its_thread_and_its_tiny_numbers_and_may_use_jax():
    def watched():
        seen, tiny = set(), np.float32(1e-30)
        play(lambda: seen.add((threading.get_ident(), bool(tiny * np.float32(1e-10) > 0), int(jnp.arange(4).sum()))))
        assert seen == {(threading.get_ident(), True, 6)}

    on_a_thread(watched)


@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_an_error_of_the_host_reaches_the_caller(error):
    steps = iter(range(9))

    def fail_later():
        if next(steps) == 2:
            raise error("third step")

    with pytest.raises(error, match="third step"):
        on_a_thread(partial(play, fail_later))
    assert next(steps) == 3


def test_a_run_is_the_same_without_calls_back(train, monkeypatch):
    line = "env=gym agent=dqn network=table batch_size=8 env.id=probes:Lottery-v0 steps=500"
    called_back = train(line)
    monkeypatch.setattr(callback, "is_safe", lambda: False)
    called = train(line)
    assert called["runs"][0]["q"] == called_back["runs"][0]["q"]
    for name in ("metrics.csv", "episodes.csv"):
        pd.testing.assert_frame_equal(*(pd.read_csv(run["folder"] / name) for run in (called, called_back)))
