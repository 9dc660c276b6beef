"""A file that can be read, but perhaps not as its author meant, is refused."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fgdqn.core.errors import Refusal

_waived = ContextVar("waived", default=False)


def is_stored_run() -> bool:
    return _waived.get()


def doubt(reason: str) -> None:
    if not is_stored_run():
        raise Refusal(reason)


@contextmanager
def doubts_waived() -> Iterator[None]:
    """For a stored run, whose digest says which model it was trained on."""
    token = _waived.set(True)
    try:
        yield
    finally:
        _waived.reset(token)
