"""For programs that say `import lttngust`: sessions get their records, of every level.

LTTng's agent sets the root logger's level to NOTSET, and gives that logger a handler. The first
floods the program's own handlers with debug records. The second silences logging.basicConfig() and
the warnings that go to stderr. Sessions here get the same records, but the program's logging stays
as it was: the root logger is left alone, and a record that only NOTSET would have let through is
made just while a session wants it, and reaches no handler or filter of the program's.
"""

from __future__ import annotations

import logging
import threading

import sonde_trace


class _SilentHandler(sonde_trace.TraceHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A record that cannot be formatted is reported by the program's own handlers, if any."""


_root = logging.getLogger()
_handler = _SilentHandler()
_has_chosen_root_level = False
_thread = threading.local()

# A second import must not wrap the wrappers.
_is_enabled_for, _handle, _call_handlers, _set_root_level = vars(logging).setdefault(
    "_lttngust_wrapped",
    (
        logging.Logger.isEnabledFor,
        logging.Logger.handle,
        logging.Logger.callHandlers,
        _root.setLevel,
    ),
)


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


def _handle_unless_granted(logger: logging.Logger, record: logging.LogRecord) -> None:
    """A record that the program makes with no check of its level is its own."""
    granted = vars(_thread).pop("granted", None)
    if granted == (logger, record.levelno) and not _is_enabled_for(logger, record.levelno):
        _handler.handle(record)
    else:
        _handle(logger, record)


def _call_all_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
    if sonde_trace.is_enabled() and _reaches_root(logger):
        _handler.handle(record)
    _call_handlers(logger, record)


def _choose_root_level(level: int | str) -> None:
    """A level that the program sets after the import holds, as with LTTng."""
    global _has_chosen_root_level
    _set_root_level(level)
    _has_chosen_root_level = True


setattr(logging.Logger, "isEnabledFor", _is_enabled_for_either)
setattr(logging.Logger, "handle", _handle_unless_granted)
setattr(logging.Logger, "callHandlers", _call_all_handlers)
setattr(_root, "setLevel", _choose_root_level)
