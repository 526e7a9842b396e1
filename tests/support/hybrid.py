"""A hybrid Intel CPU, as tests/programs/hybrid_cpu.c plays it."""

from pathlib import Path

DEVICES = "/sys/bus/event_source/devices"
PMUS = {
    "cpu_core": {"type": "4", "cpus": "0", "events/slots": "event=0x00,umask=0x4"},
    "cpu_atom": {"type": "1000", "cpus": "1"},
}
COMMON = {
    "format/event": "config:0-7",
    "format/umask": "config:8-15",
    "events/cpu-cycles": "event=0x3c",
    "events/mem-loads": "event=0xcd,umask=0x1",
}


def on_hybrid_cpu(compiled):
    """The words to put before a command, which then has cpu_core on CPU 0 and cpu_atom on CPU 1."""
    folder = Path("hybrid-devices").absolute()
    for pmu, files in PMUS.items():
        for name, text in (COMMON | files).items():
            (folder / pmu / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / pmu / name).write_text(text + "\n")
    for pmu in ("software", "tracepoint", "uprobe"):
        if not (folder / pmu).is_symlink():
            (folder / pmu).symlink_to(Path(DEVICES, pmu).resolve())
    shim = compiled("hybrid_cpu.c", "-shared", "-fPIC")
    script = (
        f"mount --bind {folder} {DEVICES} && LD_PRELOAD={shim} "
        'ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 exec "$@"'
    )
    return ["unshare", "--mount", "sh", "-c", script, "sh"]
