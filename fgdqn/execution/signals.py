"""What Ctrl-C and SIGTERM do. Every file is whole at every moment, so a process may always end at once."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import Event
from types import FrameType

ENDINGS = (signal.SIGINT, signal.SIGTERM)
WARNINGS = (signal.SIGUSR1, signal.SIGUSR2) if os.name == "posix" else ()  # that Slurm may send before a timeout


@contextmanager
def handling(handler: Callable[[int, FrameType | None], None], *numbers: int) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, replaced in earlier.items():
            signal.signal(number, replaced)


def hold_endings(held: bool) -> None:
    """While they are held, they wait. A new process inherits that, and so can first set its own handlers."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if held else signal.SIG_UNBLOCK, ENDINGS)


def exit_on_signals(advice: Callable[[], str]) -> AbstractContextManager[None]:
    """For when nothing trains. An exception would not do: imports turn it into others, and finalizers swallow it."""
    return handling(lambda *_: _exit(advice()), *ENDINGS)


@contextmanager
def stop_on_signals(advice: str = "") -> Iterator[Event]:
    """The first signal sets the event, and a second one ends the process at once."""
    stop = Event()
    with handling(lambda *_: _exit(advice) if stop.is_set() else stop.set(), *ENDINGS):
        yield stop


def _exit(advice: str) -> None:
    try:
        show_cursor = "\033[?25h" * sys.stderr.isatty()
        os.write(2, os.fsencode(f"{show_cursor}fgdqn: Interrupted. {advice}".strip() + "\n"))
    finally:
        os._exit(130)
