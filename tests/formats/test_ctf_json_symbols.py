"""`trace view --json --symbols` names the addresses in an array, and stays valid JSON."""

import re
from pathlib import Path

import pytest

from harness import run
from traces import events, record

pytestmark = pytest.mark.usefixtures("runtime_folder")


def test_an_array_of_addresses_gets_an_array_of_symbols():
    source = "void leaf(void) {} int main(void) { leaf(); }"
    run("gcc", "-finstrument-functions", "-xc", "-", "-o", "prog", input=source)
    record("--preload", "functions", "./prog")
    apart = events("out", "--symbols", "-e", "*func_entry")[-1]["fields"]
    for metadata in Path("out").rglob("metadata"):
        # The same bytes, declared as one array.
        text = re.sub(r"_addr;\s*[^\n]* _call_site;", "_both[2];", metadata.read_text())
        metadata.write_text(text)
    together = events("out", "--symbols", "-e", "*func_entry")[-1]["fields"]
    assert apart["call_site.symbol"].startswith("main+0x")
    assert together == {
        "both": [apart["addr"], apart["call_site"]],
        "both.symbol": ["leaf", apart["call_site.symbol"]],
    }
