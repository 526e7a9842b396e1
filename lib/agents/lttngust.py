"""For programs that say `import lttngust`: sessions get their records, of every level.

LTTng's agent sets the root logger's level to NOTSET, and gives that logger a handler. The first
floods the program's own handlers with debug records. The second silences logging.basicConfig() and
the warnings that go to stderr. Sessions here get the same records, but the program's logging stays
as it was: the root logger is left alone, and a record that only NOTSET would have let through is
made just while a session wants it, and reaches no handler of the program's.
"""

from __future__ import annotations

import logging
import threading
from typing import Any

import sonde_trace

_FOR_SESSIONS_ONLY = "_sonde_sessions_only"

_root = logging.getLogger()
_handler = sonde_trace.TraceHandler()
_has_chosen_root_level = False
_thread = threading.local()

_is_enabled_for = logging.Logger.isEnabledFor
_make_record = logging.Logger.makeRecord
_call_handlers = logging.Logger.callHandlers
_set_root_level = _root.setLevel


def _reaches_root(logger: logging.Logger) -> bool:
    while logger.parent and logger.propagate:
        logger = logger.parent
    return logger is _root


def _passes_notset(logger: logging.Logger, level: int) -> bool:
    if logger.disabled or level <= logger.manager.disable or not _reaches_root(logger):
        return False
    while logger.parent and not logger.level:
        logger = logger.parent
    return logger is _root


def _is_enabled_for_either(logger: logging.Logger, level: int) -> bool:
    if _is_enabled_for(logger, level):
        return True
    if _has_chosen_root_level or not sonde_trace.is_enabled() or not _passes_notset(logger, level):
        return False
    _thread.granted = logger, level
    return True


def _make_marked_record(logger: logging.Logger, *arguments: Any, **options: Any) -> Any:
    """A record that the program makes with no check of its level is its own."""
    granted = vars(_thread).pop("granted", None)
    record = _make_record(logger, *arguments, **options)
    if granted == (logger, record.levelno):
        setattr(record, _FOR_SESSIONS_ONLY, True)
    return record


def _call_all_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
    if sonde_trace.is_enabled() and _reaches_root(logger):
        _handler.handle(record)
    if not hasattr(record, _FOR_SESSIONS_ONLY):
        _call_handlers(logger, record)


def _choose_root_level(level: int | str) -> None:
    """A level that the program sets after the import holds, as with LTTng."""
    global _has_chosen_root_level
    _set_root_level(level)
    _has_chosen_root_level = True


setattr(logging.Logger, "isEnabledFor", _is_enabled_for_either)
setattr(logging.Logger, "makeRecord", _make_marked_record)
setattr(logging.Logger, "callHandlers", _call_all_handlers)
setattr(_root, "setLevel", _choose_root_level)
