"""Passes `logging` records to Sonde's sessions: logging.getLogger().addHandler(TraceHandler())."""

from __future__ import annotations

import ctypes
import logging
from pathlib import Path

_LIBRARY = "libsonde-trace-agents.so"


def _load() -> ctypes.CDLL | None:
    beside = Path(__file__).resolve().parent / ".." / ".." / ".." / "lib" / _LIBRARY
    for name in str(beside), _LIBRARY:
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None


_native = _load()


def is_enabled() -> bool:
    """Whether a session wants Python's records."""
    return bool(_native and _native.sonde_python_is_enabled())


class TraceHandler(logging.Handler):
    """It does nothing while no session wants Python's records, or if the library is missing."""

    _clock = logging.Formatter()

    def emit(self, record: logging.LogRecord) -> None:
        if not _native or not is_enabled():
            return
        try:
            texts = (
                self._clock.formatTime(record),
                self.format(record),
                record.name,
                record.funcName,
                record.threadName,
            )
            joined = "\0".join(str(text).replace("\0", "\\0") for text in texts)
            numbers = record.lineno, record.levelno, record.thread
            _native.sonde_python_log(
                joined.encode(errors="backslashreplace"),
                *(ctypes.c_uint(number or 0) for number in numbers),
            )
        except Exception:
            self.handleError(record)
