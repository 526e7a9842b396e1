#!/bin/bash
# Runs in the guest, in a folder that holds Sonde and the examples. test_d_kernel.py checks what it
# leaves: NAME.printed, and NAME.told with the messages and the exit status.
# shellcheck disable=SC2016 # the dollars and backquotes are D's
shared=$PWD
cp -r sonde caller tail_calls d /tmp && cd /tmp || exit
tracefs=/sys/kernel/tracing

trace() {
	local name=$1
	shift
	./sonde dtrace "$@" </dev/null >"$name.printed" 2>"$name.told"
	echo "status $?" >>"$name.told"
}

state() {
	grep -c bpf_prog_ /proc/kallsyms
	cat $tracefs/{current_tracer,set_graph_function,trace_clock,enabled_functions,kprobe_events}
}

cat >work <<'END'
dd if=/dev/vda of=/dev/null bs=64k count=5 iflag=direct status=none
./caller open /nowhere
sh -c 'kill -TERM $$'
./caller marks 3
END
for script in opens processes call-counts call-times call-errors signals disk-sizes disk-times run-queue; do
	trace $script -s d/$script.d -c 'sh work'
done

trace few -qc './caller marks 3' -n '
	fbt::__x64_sys_lseek:entry /pid == $target/ { @["in"] = sum(1); }
	fbt::__x64_sys_lseek:return /pid == $target/ { @["out"] = sum(args[1]); }
	fbt::__x64_sys_lseek:entry /pid == $target/ { @["descriptors"] = sum(args[0]->di); }'
trace several -qc './caller marks 3' -n '
	fbt::__x64_sys_l[is]*: /pid == $target/ { @[probefunc, probename] = sum(probename == "entry" ? 1 : arg1); }'
trace callers -qc './caller marks 3' -n '
	fbt::vfs_[rsw]*:return /pid == $target && probefunc == "vfs_read"/ { func(caller); exit(0); }'
# __x64_sys_read jumps to ksys_read.
for probes in 'few read' 'many re[ac]*'; do
	trace "tail-${probes% *}" -qc 'dd if=/dev/zero of=/dev/null bs=77 count=1 status=none' -n "
		fbt::ksys_read:return, fbt::__x64_sys_${probes#* }:return /pid == \$target && arg1 == 77/ { printf(\"%s \", probefunc); }"
done
trace user-tail -qc './tail_calls chain' -n '
	pid$target::t_chain:return, pid$target::t_direct:return, pid$target::t_pointer:return { printf("%s=%d ", probefunc, arg1); }'
trace fields -qc './caller marks 3' -n '
	sdt:::sys_enter_lseek, sdt:::sched_process_exit /pid == $target/ { }
	sdt:::sched_process_exit /pid == $target/ { printf("%s %d", args->comm, args->pid == pid); }' -Z
trace locks -n 'fbt::_raw_spin_lock*:entry, fbt::_raw_spin_lock*:return { @ = count(); }'

state >before.printed
trace flow -s d/kernel-flow.d -c './caller marks 1' mmap
./sonde dtrace -n 'syscall::swapon:entry { self->on = 1; } fbt::s*:entry /self->on/ { }
	fbt::__x64_sys_l[is]*: { @ = count(); }' 2>killed.told &
until grep -q matched killed.told; do sleep 0.1; done
state >during.printed
kill -KILL $!
for _ in $(seq 200); do state >after.printed && cmp -s before.printed after.printed && break; done

cp ./*.printed ./*.told "$shared"
