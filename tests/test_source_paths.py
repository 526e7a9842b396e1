"""Each source file that the manual or a comment names by its path exists."""

import re

from harness import PROJECT

PATH = re.compile(r"(?<![\w/.<\"-])((?:\w+/)+[\w.]+\.(?:c|h|js|py|md))\b(?![/>])")


def test_named_files_exist():
    sources = [*PROJECT.glob("src/**/*.[ch]"), *PROJECT.glob("lib/**/*.[ch]")]
    pages = [PROJECT / "CONTRIBUTING.md", PROJECT / "docs/architecture.md"]
    pages += PROJECT.glob("docs/internals/*.md")
    ours = {path.name for root in ("", "src", "lib") for path in (PROJECT / root).iterdir()}
    named = [
        (file, path)
        for file in (*sources, *pages)
        for path in PATH.findall(file.read_text())
        if path.split("/")[0] in ours
    ]
    assert len(named) > 100
    roots = PROJECT, PROJECT / "src", PROJECT / "lib"
    assert not [
        f"{file.relative_to(PROJECT)}: {path}"
        for file, path in named
        if not any((root / path).exists() for root in (*roots, *file.parents[:2]))
    ]
