#!/bin/bash
# Runs in the guest, in a folder that holds Sonde and the scripts. test_d_system_wide.py checks what it
# leaves: NAME.printed, and NAME.told with the messages and the exit status.
# shellcheck disable=SC2016 # the dollars and backquotes are D's
shared=$PWD
cp -r sonde caller d /tmp && cd /tmp || exit
export TZ=UTC
mount -t tmpfs none /usr/lib/debug

trace() {
	local name=$1
	shift
	./sonde dtrace "$@" </dev/null >"$name.printed" 2>"$name.told"
	echo "status $?" >>"$name.told"
}

programs() {
	grep -c bpf_prog_ /proc/kallsyms
}

for script in d/*.d d/timers/*.d; do
	trace "$(basename "$script" .d)" -s "$script"
done
trace symbols -qn 'extern int nr_cpu_ids;
	BEGIN { printf("%s %d %d", `init_task.comm, `nr_cpu_ids, `jiffies > 0); exit(0); }'
trace undeclared -n 'BEGIN { trace(`nr_cpu_ids); }'
trace profile -qn 'profile-97 { @cpus[cpu] = count(); @[arg0 && arg1] = count(); }
	profile-97 /!pid/ { @idle[stack()] = count(); } tick-500ms { exit(0); }'
trace stacks -qn 'syscall::lseek:entry /arg0 == 777/ { @[execname, ustack()] = count(); }' \
	-c 'sh -c "./caller marks 3; sleep 0.2"'

before=$(programs)
./sonde dtrace -n 'syscall:::entry { trace(execname); }' >everything.printed 2>everything.told &
until [[ -s everything.printed ]]; do sleep 0.1; done
echo "$(($(programs) - before))" >programs.printed
kill -TERM $!
wait $!
echo "status $?" >>everything.told

./sonde dtrace -n 'syscall:::, profile-97 { @ = sum(vtimestamp); }' 2>killed.told &
until [[ -s killed.told ]]; do sleep 0.1; done
kill -KILL $!
for _ in $(seq 100); do (($(programs) > before)) || break; done
echo "$(($(programs) - before))" >>programs.printed

cp ./*.printed ./*.told "$shared"
