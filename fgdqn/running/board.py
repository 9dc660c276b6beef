"""One seed's scalars for TensorBoard.

tensorboardX's SummaryWriter writes from a thread of its own, and blocks for ever once a full disk has ended that
thread. Its EventsWriter raises the error instead.
"""

import math
import time
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event

FLUSH_SECONDS = 5


class Board:
    def __init__(self, folder: Path, first_step: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # TensorBoard reads files in the order of their names, which count time in whole seconds only.
        self._writer = EventsWriter(str(folder.absolute() / "events"), f".{first_step:010}")
        self._write(first_step, session_log={"status": "START"})  # drops what a killed run logged from here on
        self.flush()

    def add(self, step: int, scalars: dict[str, float | None]) -> None:
        known = {name: value for name, value in scalars.items() if value is not None and math.isfinite(value)}
        self._write(step, summary={"value": [{"tag": name, "simple_value": value} for name, value in known.items()]})
        if time.perf_counter() - self._flushed >= FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        self._writer.flush()
        self._flushed = time.perf_counter()

    def close(self) -> None:
        self._writer.close()

    def _write(self, step: int, **content: object) -> None:
        self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
