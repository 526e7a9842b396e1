#!/bin/bash
# Runs in the guest, in a folder that holds the test programs. test_system_wide.py checks what it leaves:
# NAME.data, and NAME.told with the messages and the exit status.
# usage: system_wide_cases.sh SONDE
sonde=$1
shared=$PWD
cp scripted.py split waits sleepers shapes caller busy_bpf without_bpf "$sonde" /tmp && cd /tmp || exit
before=()

record() {
	local name=$1
	shift
	"${before[@]}" ./sonde record -F 199 -o "$name.data" "$@" >"$name.told" 2>&1
	echo "status $?" >>"$name.told"
}

# Unpacking libc's debug data would keep an emulated CPU busy for seconds.
mount -t tmpfs none /usr/lib/debug
mkdir /sys/fs/cgroup/job
taskset -c 1 ./split 100000 &
inside=$!
echo $inside >/sys/fs/cgroup/job/cgroup.procs
record machine -ag sleep 4
./sonde top -d 2 --duration 4 >top.told 2>&1
./sonde stat -aA -x, -e cpu-clock,sched:sched_process_exec -o stat.told taskset -c 0 ./shapes brief
before=(nohup timeout --preserve-status 8)
record cpu -C 1
before=()
./shapes two_threads &
outside=$!
record bare_cgroup -G job --duration 2
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
record cgroup -G job --duration 2
./sonde stat -G job -x, -e cpu-clock -o stat_cgroup.told --duration 1
kill $inside $outside
wait
record idle -C 0-1 --duration 4
record modules -- sh -c "for i in \$(seq 50); do cat '$shared/split' >/dev/null; done"
./sonde record -o tracepoint.data -a -e sched:sched_process_exec ./shapes brief 2>tracepoint.told
echo "status $?" >>tracepoint.told
./sonde record -o fields.data -a -e syscalls:sys_enter_lseek --filter 'fd == 777' -e timer:hrtimer_start \
	sh -c './caller marks 3; sleep 0.1'

for command in 'create -o session' 'enable-event -k sched_switch,sched_waking,sched_process_exec,irq_softirq_entry,block_rq_*' \
	'enable-event -k --syscall lseek -f fd==777' 'add-context -k -t tid -t procname' start; do
	read -ra words <<<"$command"
	./sonde trace "${words[@]}"
done >session.told 2>&1
./caller marks 3
dd if=/dev/vda of=/dev/null bs=64k count=5 iflag=direct 2>>session.told
./sonde trace destroy >>session.told 2>&1
cp -r session "$shared"

record python --off-cpu python3 -I -S scripted.py threads
record waits --wakers ./waits
record reasons --off-cpu ./sleepers reasons
record hectic --off-cpu ./sleepers hectic 6000
taskset -c 1 ./sleepers stuck >stuck.out &
stuck=$!
echo $stuck >/sys/fs/cgroup/job/cgroup.procs
until [[ -s stuck.out ]]; do sleep 0.1; done
record waits_machine --off-cpu -a taskset -c 0 ./waits
record waits_cpu --off-cpu -C 1 taskset -c 0 sleep 1
record waits_cgroup --off-cpu -G job sleep 1
record switched --off-cpu -a --switch-output=1s sh -c 'until ls switched.data.* >/dev/null 2>&1; do sleep 0.5; done'
before=(./without_bpf)
record waits_no_bpf --off-cpu -a sleep 1
kill $stuck

record no_bpf ./shapes in_kernel
./without_bpf ./sonde doctor >no_bpf.doctor
before=()

mount -t tmpfs none /sys/kernel/btf
record no_btf ./shapes in_kernel
record no_btf_deep ./shapes deep 100
umount /sys/kernel/btf

grep -w _text /proc/kallsyms >text_start
echo 2 >/proc/sys/kernel/kptr_restrict
record restricted ./shapes in_kernel
record restricted_bpf ./busy_bpf
before=(./without_bpf)
record restricted_no_bpf ./shapes in_kernel
cat /proc/sys/kernel/kptr_restrict >kptr_restrict

before=(setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps "+bpf,+perfmon" --ambient-caps "+bpf,+perfmon")
echo 2 >/proc/sys/kernel/perf_event_paranoid
./split 100000 &
record capabilities -p $! --duration 1
kill $!

# One kernel tries a core's trigger with the service's capabilities, and the other a cgroup's pressure.
echo 1 >/proc/sys/kernel/kptr_restrict
if [[ $(uname -r) == 6.12.* ]]; then
	capabilities=$(sed -n 's/^AmbientCapabilities=//p' "$shared/sonde-watch.service" | tr 'A-Z ' 'a-z,')
	before=(setpriv --reuid=65534 --regid=65534 --clear-groups
		--inh-caps "${capabilities//cap_/+}" --ambient-caps "${capabilities//cap_/+}")
	trigger=(-C 1 --on-core "90,2s")
else
	before=()
	trigger=(-G job --on-pressure "50,2s")
fi
mkdir -m 700 private && cp split private
"${before[@]}" taskset -c 0 ./sonde watch "${trigger[@]}" --after 0 2>watch.told &
watcher=$!
while ! grep -qs watching watch.told && kill -0 $watcher; do sleep 0.2; done
spinners=()
for _ in 1 2; do
	taskset -c 1 private/split 100000 &
	spinners+=($!)
	echo $! >/sys/fs/cgroup/job/cgroup.procs
done
for _ in $(seq 100); do grep -q saving watch.told || sleep 0.2; done
kill $watcher "${spinners[@]}"
wait
cat sonde-spikes/*.txt >>watch.told
cp sonde-spikes/*.data watch.data

before=(setpriv --reuid=65534 --regid=65534 --clear-groups)
echo 3 >/proc/sys/kernel/perf_event_paranoid
record paranoid_3 true
echo 2 >/proc/sys/kernel/perf_event_paranoid
record paranoid_2 -a true
# This user may sample the tracepoint, but the kernel keeps its records from them.
echo 1 >/proc/sys/kernel/perf_event_paranoid
chmod -R o+rX /sys/kernel/tracing/events/sched/sched_process_exec && chmod o+x /sys/kernel/tracing{,/events,/events/sched}
record no_fields -e sched:sched_process_exec env true

echo 1 >/proc/sys/kernel/yama/ptrace_scope
"${before[@]}" python3 -I -S scripted.py hold_still 1 >still.out &
until [[ -s still.out ]]; do sleep 0.1; done
record yama -p $! --duration 0.5
echo 0 >/proc/sys/kernel/yama/ptrace_scope
echo 3 >/proc/sys/kernel/perf_event_paranoid
"${before[@]}" ./sonde dump -p $! >dump.told 2>&1
kill $!

cp ./*.data ./switched.data.* ./*.told ./*.doctor text_start kptr_restrict "$shared"
