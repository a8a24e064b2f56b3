"""The daemon's sign of life. A sensor leaves it, so it shows that sensors run, however Dagster was started."""

import os
import socket
import time
from pathlib import Path

import msgspec
import psutil

from audit_pipeline.storage.files import write_atomically
from audit_pipeline.storage.study import Study

_SECONDS_OF_SILENCE = 180
_SECONDS_BETWEEN_TICKS = 30


class Heartbeat(msgspec.Struct, frozen=True):
    at: float
    host: str
    process: int
    has_failed_pull: bool
    """Whether the latest pull failed. One that was refused its token leaves nothing in the ledger."""

    @property
    def is_alive(self) -> bool:
        """Dagster replaces the process that runs the sensors now and then, so one that has just ended tells little."""
        silence = time.time() - self.at
        has_ended = self.host == socket.gethostname() and not psutil.pid_exists(self.process)
        return silence < (_SECONDS_BETWEEN_TICKS if has_ended else _SECONDS_OF_SILENCE)


def beat(study: Study, has_failed_pull: bool) -> None:
    heartbeat = Heartbeat(time.time(), socket.gethostname(), os.getpid(), has_failed_pull)
    write_atomically(_path(study), msgspec.json.encode(heartbeat), flush=False)


def last_heartbeat(study: Study) -> Heartbeat | None:
    try:
        return msgspec.json.decode(_path(study).read_bytes(), type=Heartbeat)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def forget_heartbeat(study: Study) -> None:
    _path(study).unlink(missing_ok=True)


def _path(study: Study) -> Path:
    return study.locks / "daemon.json"
