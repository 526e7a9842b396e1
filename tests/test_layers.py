"""scripts/check-layers fails for a breach of each of its rules, in a small tree."""

import shutil

import pytest
from harness import PROJECT, run

CHECK = PROJECT / "scripts" / "check-layers"


@pytest.fixture
def check(tmp_path):
    """Adds one line to a tree that has the project's table and list, and gives the complaints."""
    (tmp_path / "docs").mkdir()
    shutil.copy(PROJECT / "docs/architecture.md", tmp_path / "docs")
    for build in (PROJECT / "src/runtimes").rglob("meson.build"):
        copy = tmp_path / build.relative_to(PROJECT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build, copy)
    (tmp_path / "src/base").mkdir()
    (tmp_path / "src/base/text.h").touch()

    def add_and_check(file, line):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(line + "\n")
        done = run(CHECK, tmp_path, status=None)
        assert done.returncode == bool(done.stderr)
        return done.stderr

    return add_and_check


@pytest.mark.parametrize(
    "file, header, complaint",
    [
        ("src/unwind/a.c", "capture/sampler.h", "capture/ is not below unwind/"),
        ("src/unwind/a.c", "runtimes/list.h", "runtimes/ is not below unwind/"),
        ("src/record/a.c", "watch/watch.h", "watch/ is not below record/"),
        ("src/model/a.c", "linux/procfs.h", "linux/ is not below model/"),
        ("src/model/a.c", "base/../cli/a.h", "is not below model/"),
        ("src/views/flame/a.c", "formats/import.h", "views/ may use nothing of formats/"),
        ("src/analysis/a.c", "unwind/runtime.h", "analysis/ may use nothing of unwind/"),
        ("src/runtimes/go/a.c", "capture/sampler.h", "capture/ is not below runtimes/"),
        ("src/capture/a.c", "runtimes/native/roles.h", "only cli/ may reach a runtime"),
        ("src/extra/a.c", "base/text.h", "src/extra has no row"),
        ("lib/trace/a.c", "base/text.h", "may use only arch/"),
    ],
)
def test_a_wrong_include_fails(check, file, header, complaint):
    assert complaint in check(file, f'#include "{header}"')


@pytest.mark.parametrize(
    "file, line, name",
    [
        ("src/capture/a.c", "void sampler_add_python(void);", "python"),
        ("src/model/a.h", "/* as CPython does */", "cpython"),
        ("src/model/a.h", "#define MODULE_HOTSPOT 1", "hotspot"),
        ("src/analysis/a.c", 'strcmp(name, "libjvm.so")', "jvm"),
        ("src/views/html/a.js", "const isJava = true;", "java"),
        ("src/record/a.c", "/* for Node.js */", "node.js"),
        ("src/record/a.c", "int v8_flags;", "v8"),
        ("src/record/a.c", '"node --perf-basic-prof"', "--perf-basic-prof"),
        ("src/model/a.c", '"/__init__.py"', "__init__.py"),
        ("src/model/a.h", "bool holds_gil;", "gil"),
        ("src/unwind/a.c", "/* Go moves its stacks. */", "go"),
        ("src/unwind/a.c", "bool is_go;", "go"),
        ("src/unwind/a.c", "tables->go.layout", "go"),
        ("src/unwind/a.c", "/* of goroutines */", "goroutine"),
        ("src/runtimes/go/a.c", "int python;", "python"),
        ("src/views/flame/palette.c", '"python"', "python"),
    ],
)
def test_a_runtime_named_outside_its_folder_fails(check, file, line, name):
    assert f"{file}:1: names {name}," in check(file, line)


def test_a_new_runtime_is_guarded_by_its_line_in_the_list(check):
    assert not check("src/model/a.c", "int lua;")
    assert not check("src/runtimes/lua/meson.build", "")
    assert "names lua," in check("src/runtimes/meson.build", "runtimes = [\n  'lua',\n]")


@pytest.mark.parametrize(
    "file, line",
    [
        ("src/capture/a.c", '#include "runtimes/captures.h"'),
        ("src/cli/a.c", '#include "runtimes/hotspot/code_list.h"'),
        ("src/runtimes/hotspot/a.c", "/* Java */"),
        ("src/views/flame/palette.c", '"java"'),
        ("src/base/a.c", "return GO_ON; /* JavaScript may go on, as an algorithm does */"),
    ],
)
def test_what_the_rules_allow_passes(check, file, line):
    assert not check(file, line)
