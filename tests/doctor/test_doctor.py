"""`sonde doctor`, as root and as an ordinary user."""

import re

from harness import as_ordinary_user, needs_paranoid_2, needs_root, sonde


@needs_root
@needs_paranoid_2
def test_doctor():
    assert re.search(r"^ok +whole stacks", sonde("doctor").stdout, re.M)
    findings = as_ordinary_user("doctor").stdout
    assert re.search(r"^ok +profile this user's programs", findings, re.M)
    for missing in ("whole stacks", "time in the kernel", "whole CPUs", "full-size"):
        assert re.search(rf"^missing +{missing}.*\n.*sudo", findings, re.M)
