"""`import lttngust` gives sessions what LTTng's agent would, and leaves the program's log alone."""

import sys

import pytest
from harness import run
from traces import events, record

pytestmark = pytest.mark.usefixtures("runtime_folder")

SCRIPT = """import logging, sys
{before}
{agent}
log = logging.getLogger("app.part")
{after}
log.debug("d"); log.info("i"); log.warning("w")"""


@pytest.mark.parametrize(
    "before, after, recorded",
    [
        ("", "", "diw"),
        ("", "logging.basicConfig(format='%(funcName)s %(lineno)d %(msg)s')", "diw"),
        ("logging.basicConfig(level='ERROR')", "", "diw"),
        ("", "logging.basicConfig(level='INFO')", "iw"),
        ("", "logging.getLogger().setLevel('WARNING')", "w"),
        ("", "logging.getLogger('app').setLevel('INFO')", "iw"),
        ("", "logging.disable(logging.DEBUG)", "iw"),
        ("", "log.propagate = False", ""),
        ("", "logging.basicConfig(); log.isEnabledFor(10); log.setLevel(10)", "diw"),
        ("", "log.addFilter(lambda record: print(record.msg, file=sys.stderr) or True)", "diw"),
        ("", "log.debug('%d', 'no number')", "diw"),
        ("", "'lttngust' in vars() and __import__('importlib').reload(lttngust)", "diw"),
        (
            "class Own(logging.Logger):\n"
            "    def makeRecord(self, *given): return logging.LogRecord(*given[:8])\n"
            "logging.setLoggerClass(Own)",
            "logging.basicConfig()",
            "diw",
        ),
        (
            "",
            "logging.basicConfig(); log.handle(log.makeRecord('app', 5, '', 1, 'm', (), None))",
            "mdiw",
        ),
    ],
)
def test_levels(prefix, before, after, recorded):
    python = ["env", f"PYTHONPATH={prefix}/lib/sonde/lttng/python", sys.executable, "-SB", "-c"]
    plain = run(*python, SCRIPT.format(before=before, agent="", after=after)).stderr
    script = SCRIPT.format(before=before, agent="import lttngust", after=after)
    assert run(*python, script).stderr == plain
    assert record("--python", "*", *python, script).stderr.partition("sonde: ")[0] == plain
    assert "".join(event["fields"]["msg"] for event in events()) == recorded
