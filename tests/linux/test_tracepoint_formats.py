"""Tracepoints' format files: how fields are classified, and what a damaged format does."""

import re
from pathlib import Path

import pytest
from harness import SONDE, needs_root, run
from traces import events

pytestmark = [needs_root, pytest.mark.usefixtures("runtime_folder")]

EXIT = "sched/sched_process_exit"
LIST_EXIT = ["dtrace", "-lv", "-n", "sdt:sched::sched_process_exit"]
TRACE = ["trace", "record", "-o", "out"]
MOUNT = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing"
DAMAGES = {
    "empty": lambda text: "",
    "no name": lambda text: text.partition("\n")[2],
    "cut short": lambda text: text[: text.rindex("\tfield:")],
    "bad field": lambda text: "\tsighs:".join(text.rsplit("\tsize:", 1)),
}


def with_format(event, change, *arguments, status=0, file="format"):
    """Runs Sonde in a mount namespace of its own, where an event's format has been changed."""
    path = f"/sys/kernel/tracing/events/{event}/{file}"
    Path("format").write_text(
        change(run("unshare", "-m", "sh", "-ec", f"{MOUNT}; cat {path}").stdout)
    )
    script = f'{MOUNT}; mount --bind format {path}; exec "$@"'
    return run("unshare", "-m", "sh", "-ec", script, "-", SONDE, *arguments, status=status)


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("command", [LIST_EXIT, [*TRACE, "-k", "sched_process_exit", "true"]])
def test_a_format_that_cannot_be_parsed_is_an_error(damage, command):
    told = with_format(EXIT, DAMAGES[damage], *command, status=1).stderr
    assert "cannot parse the format of the tracepoint sched:sched_process_exit; leave" in told


def test_an_id_that_is_no_number_is_an_error():
    command = ["stat", "-e", "sched:sched_process_exit", "true"]
    told = with_format(EXIT, DAMAGES["empty"], *command, status=1, file="id").stderr
    assert "tracefs gives no id for the tracepoint sched:sched_process_exit" in told


def test_a_system_call_whose_format_cannot_be_parsed_keeps_its_arguments():
    command = [*TRACE, "--syscall", "exit_group", "--", "sh", "-c", "exit 0"]
    with_format("syscalls/sys_enter_exit_group", DAMAGES["no name"], *command)
    [fields] = [event["fields"] for event in events()]
    assert list(fields) == [f"arg{i}" for i in range(6)] and fields["arg0"] == 0


def test_a_print_format_that_cannot_be_parsed_does_no_harm():
    def change(text):
        return text.partition("print fmt:")[0] + 'print fmt: "%d", ({ ] )\n'

    assert "args->prio" in with_format(EXIT, change, *LIST_EXIT).stdout


def test_each_kind_of_field_gets_its_type():
    kinds = [
        ("short number", 2, 1, "short"),
        ("void * pointer", 8, 0, "void *"),
        ("char text[16]", 16, 0, "char[16]"),
        ("unsigned char bytes[6]", 6, 0, "unsigned char[6]"),
        ("int words[3]", 12, 1, "int[3]"),
        ("u32 uneven[3]", 13, 0, "unsigned char[13]"),
        ("struct triple odd", 3, 0, "unsigned char[3]"),
        ("__data_loc char[] path", 4, 0, "string"),
        ("__rel_loc char[] near", 4, 0, "string"),
        ("__data_loc u8[] data", 4, 0, "unsigned char *"),
        ("char flexible[]", 0, 0, "char[1]"),
    ]

    def change(text):
        lines = [
            f"\tfield:{field};\toffset:{8 + 16 * i};\tsize:{size};\tsigned:{signed};\n"
            for i, (field, size, signed, _) in enumerate(kinds)
        ]
        return text.partition("\n\n")[0] + "\n\n" + "".join(lines) + '\nprint fmt: ""\n'

    listed = with_format(EXIT, change, *LIST_EXIT).stdout
    assert re.findall(r"\]: (.*), or args->", listed) == [kind[-1] for kind in kinds]
