#!/bin/bash
# Runs in the guest. Each line that it prints is one round: the seconds that Sonde takes to attach
# to vfs_* and exit, then those of bpftrace counting by probe, and by function.
# usage: attaching.sh SONDE ROUNDS
set -euo pipefail
cp "$1" /tmp/sonde
TIMEFORMAT=%R

seconds() {
	{ time "$@" >/dev/null 2>&1; } 2>&1
}

# The first run reads bpftrace from the host.
bpftrace -V >/dev/null
for _ in $(seq "$2"); do
	ours=$(seconds /tmp/sonde dtrace -n 'fbt::vfs_*:entry { @[probefunc] = count(); } BEGIN { exit(0); }')
	by_probe=$(seconds bpftrace -e 'kprobe:vfs_* { @[probe] = count(); } BEGIN { exit(); }')
	by_function=$(seconds bpftrace -e 'kprobe:vfs_* { @[func] = count(); } BEGIN { exit(); }')
	echo "$ours $by_probe $by_function"
done
