"""The --help of every command, and its agreement with the manual."""

import re

from harness import PROJECT, helps, sonde


def test_every_command_has_examples_and_its_options_in_the_manual():
    manual = "".join(page.read_text() for page in (PROJECT / "docs").rglob("*.md"))
    assert len(helps()) > 30
    for command, text in helps().items():
        assert text.startswith(f"usage: sonde {command}")
        assert f"sonde {command}" in text.split("\nExamples:\n")[1]
        assert [name for name in re.findall(r" (--[a-z-]+)", text) if name not in manual] == []


def test_help_shows_the_letter_of_an_option_whose_name_is_taken():
    shown = re.findall(r"^  (-[dD]\b.*?)  ", sonde("top", "--help").stdout, re.MULTILINE)
    assert shown == ["-d, --delay SECONDS", "-D MS"]
