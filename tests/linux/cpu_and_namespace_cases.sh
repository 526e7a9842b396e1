#!/bin/bash
# Runs the named cases in the guest, in a folder that holds Sonde and the test programs.
# test_cpus_and_namespaces.py checks what it leaves: NAME.printed, and NAME.told with the messages.
# shellcheck disable=SC2016 # the dollars are for D and for inner shells
shared=$PWD
cp -r sonde jit crowd brief without_bpf emitter tracee /tmp && cd /tmp || exit
cp /usr/bin/{nice,taskset} .
mount -t tmpfs none /usr/lib/debug
export SONDE_RUNTIME_DIR=/dev/shm
cpus=/sys/devices/system/cpu
marks=syscalls:sys_enter_getpriority

await() {
	local end=$((SECONDS + 40))
	until "$@"; do
		((SECONDS < end)) || { echo "it never happened: $*" >>failures.told && return 1; }
		sleep 0.1
	done
}

set_online() { # 0|1 CPU
	echo "$1" >"$cpus/cpu$2/online"
}

# One call of getpriority on each.
mark() {
	for cpu; do ./taskset -c "$cpu" ./nice >/dev/null; done
}

perf_events() {
	find "/proc/$1/fd" -lname '*perf_event*' 2>/dev/null | wc -l
}

has_perf_events() { # PID COUNT
	(($(perf_events "$1") == $2))
}

# Sonde is stopped meanwhile, as in a suspend, so it never sees the CPU offline.
bounce() { # CPU PID...
	kill -STOP "${@:2}"
	set_online 0 "$1"
	set_online 1 "$1"
	kill -CONT "${@:2}"
}

# CPU 3 bounces, CPU 9 goes and later comes back, CPU 12 goes for good, and CPU 15 comes late.
case_stat() {
	local pids=() name
	mkdir /sys/fs/cgroup/marking
	./sonde stat -e $marks -G marking true 2>bare-cgroup.told
	echo +pids >/sys/fs/cgroup/cgroup.subtree_control
	set_online 0 15
	./sonde stat -x, -e $marks -a -o all.printed 2>all.told &
	pids+=($!)
	./sonde stat -x, -e "{$marks,cs}" -a -A -o each.printed 2>each.told &
	pids+=($!)
	./sonde stat -x, -e $marks -C 3,12 -I 500 -o some.printed 2>some.told &
	pids+=($!)
	./sonde stat -x, -e $marks -G marking -o cgroup.printed 2>cgroup.told &
	pids+=($!)
	for name in all each some cgroup; do await test -e $name.printed; done
	echo $$ >/sys/fs/cgroup/marking/cgroup.procs
	mark 0 3 9 12
	bounce 3 "${pids[@]}"
	for name in all each some cgroup; do await grep -q online $name.told; done
	mark 3
	set_online 0 9
	set_online 0 12
	await has_perf_events "${pids[0]}" 13 && await has_perf_events "${pids[1]}" 26 &&
		await has_perf_events "${pids[3]}" 13
	set_online 1 9
	set_online 1 15
	await has_perf_events "${pids[0]}" 15 && await has_perf_events "${pids[1]}" 30 &&
		await has_perf_events "${pids[3]}" 15
	mark 9 9 15
	echo $$ >/sys/fs/cgroup/cgroup.procs
	mark 15
	kill -TERM "${pids[@]}"
	wait "${pids[@]}"
	set_online 1 12
}

# Keeps a CPU busy until D says that it has seen it.
spin_on() { # CPU NAME
	./taskset -c "$1" ./"$2" -c 'while :; do :; done' &
	await grep -qx "$2 on $1" timers.printed
	kill $!
	wait $!
}

case_timers() {
	cp /usr/bin/dash before && cp before after
	set_online 0 15
	./sonde dtrace -qn 'BEGIN { printf("begun\n"); }
		profile-23 /(execname == "before" || execname == "after") && !seen[execname, cpu]/
		{ seen[execname, cpu] = 1; printf("%s on %d\n", execname, cpu); }
		tick-5 /!ticked[cpu]/ { ticked[cpu] = 1; printf("tick on %d\n", cpu); }' \
		>timers.printed 2>timers.told &
	local pid=$!
	await grep -q 'tick on 0' timers.printed
	spin_on 3 before
	bounce 3 $pid
	set_online 1 15
	spin_on 3 after
	spin_on 15 after
	if [[ -e $cpus/cpu0/online ]] && set_online 0 0; then
		await grep -q 'tick on 1' timers.printed
		set_online 1 0
		spin_on 0 after
	fi
	perf_events $pid >timer-count.printed
	kill -TERM $pid
	wait $pid
}

has_timers() { # PID COUNT
	has_perf_events "$1" $((16 + 2 * $2))
}

# All watch one shell, or the machine, while CPU 3 bounces and CPU 15 comes late.
case_sampling() {
	local pids=() pid
	mkfifo work
	sh -c 'read _ <work; for cpu in 3 15; do ./taskset -c $cpu ./brief threads 4 100000 200000; done
		read _ <work' >sampled.printed &
	local shell=$!
	./taskset -pc 0-15 $shell >/dev/null
	set_online 0 15
	./sonde record -F 49 --off-cpu -p $shell -o process.data 2>process.told &
	pids+=($!)
	./sonde record -F 49 -a -o machine.data 2>machine.told &
	pids+=($!)
	./sonde watch -F 49 --before 5m --after 0 --on-process 9999 -o kept -p $shell 2>kept.told &
	pids+=($!)
	./sonde top -F 49 -d 600 --stdio -s cpu,comm -E 1000 >top.printed 2>top.told &
	pids+=($!)
	./without_bpf ./sonde record -F 49 -p $shell -o no-bpf.data 2>no-bpf.told &
	local plain=$!
	for pid in "${pids[@]}"; do await has_timers "$pid" 15; done
	await test -e no-bpf.data
	set_online 0 3
	for pid in "${pids[@]}"; do await has_timers "$pid" 14; done
	set_online 1 3
	set_online 1 15
	for pid in "${pids[@]}"; do await has_timers "$pid" 16; done
	bounce 3 "${pids[@]}"
	sleep 1 # the time within which each must have replaced its dead timer
	echo >work
	await awk 'END { exit NR < 4 }' sampled.printed
	kill -USR1 "${pids[2]}"
	await compgen -G 'kept/*.txt' >/dev/null
	cp kept/*.data kept.data
	echo >work
	kill -TERM "${pids[1]}" "${pids[3]}"
	wait "${pids[@]}" $plain
}

traces_marks_on() {
	mark "$1"
	./sonde trace stop >/dev/null 2>&1
	./sonde trace view --json hotplug >hotplug.printed
	./sonde trace start >/dev/null 2>&1
	grep -q "getpriority.*\"cpu_id\":$1[,}]" hotplug.printed
}

case_kernel_trace() {
	set_online 0 15
	{
		./sonde trace create -o hotplug
		./sonde trace enable-event -k --syscall getpriority
		./sonde trace start
	} >hotplug.told 2>&1
	set_online 0 3
	set_online 1 3
	set_online 1 15
	await traces_marks_on 3
	await traces_marks_on 15
	./sonde trace destroy >>hotplug.told 2>&1
	set_online 0 15
	./sonde trace record -o late --syscall getpriority -- \
		sh -c "echo 1 >$cpus/cpu15/online; ./taskset -c 15 ./nice" >late.told 2>&1
	./sonde trace view --json late >late.printed
}

dated() { # NAME COMMAND...
	date +%s >"$1.dates"
	"${@:2}" >"$1.printed" 2>"$1.told"
	date +%s >>"$1.dates"
}

case_time_namespaces() {
	local behind=(unshare -fT --monotonic -3 --boottime -3)
	local ahead=(unshare -fT --monotonic 100000 --boottime 200000)
	local script='BEGIN { printf("%d\n", walltimestamp / 1000000000); }
		syscall::getpriority:entry { printf("mark\n"); exit(0); }'
	dated d-behind "${behind[@]}" ./sonde dtrace -qn "$script" -c ./nice
	dated d-ahead "${ahead[@]}" ./sonde dtrace -qn "$script" -c ./nice
	# Its own namespace is ahead, and on 6.1 only its children's is behind.
	dated nested "${ahead[@]}" unshare -T --monotonic -3 ./sonde trace record -o nested -- ./emitter plain 1
	./sonde trace view --json nested >nested.printed

	"${ahead[@]}" ./sonde watch --before 2s --after 0 -F 99 -o spikes -- \
		sh -c './crowd mappings 1 </dev/null; kill -USR1 $PPID; until ls spikes/*.txt; do sleep 0.2; done' \
		>watch.told 2>&1
	cp spikes/*.data watch.data

	./sonde record -F 199 -o jit.data -- "${ahead[@]}" ./jit dump first second >jit.told 2>&1

	# Without the TSC, a traced program reads the clock itself.
	echo acpi_pm >/sys/devices/system/clocksource/clocksource0/current_clocksource
	dated inner ./sonde trace record -t vpid -o inner -- sh -c "./emitter plain 1; ${behind[*]} ./emitter plain 1
		${ahead[*]} ./emitter plain 1; ./emitter plain 1"
	./sonde trace view --json inner >inner.printed
	dated outer "${ahead[@]}" ./sonde trace record -o outer -- ./emitter plain 1
	./sonde trace view --json outer >outer.printed
	echo tsc >/sys/devices/system/clocksource/clocksource0/current_clocksource
}

case_foreign_proc() {
	unshare -pf sh -c 'mkfifo ready go; ./crowd threads 3 <>go >ready & read word <ready
		./sonde dump -p $!' >foreign.printed 2>foreign.told
}

case_cgroups() {
	local root=/sys/fs/cgroup
	local enter='echo $$ >$0/cgroup.procs && exec "$@"'
	echo +cpu >$root/cgroup.subtree_control
	mkdir -p $root/limited/inner $root/other
	echo 20000 100000 >$root/limited/cpu.max
	sh -c "$enter" $root/other ./sonde record -F 99 -o moved.data -- \
		sh -c "$enter" $root/limited/inner ./brief processes 4 50000 100000 >moved.printed 2>moved.told
	./without_bpf ./sonde record -F 99 -o limited.data -- \
		sh -c "$enter" $root/limited/inner ./brief threads 1 1 600000 >/dev/null 2>limited.told
	./sonde record -F 99 -G limited -o cgroup.data -- \
		sh -c "$enter" $root/limited/inner ./brief threads 1 1 300000 >/dev/null 2>limited-cgroup.told
}

# With the drainer stopped, the program fires more than its cgroup could hold, and then wants most of that.
case_memory_limit() {
	local limited=/sys/fs/cgroup/scarce drainer
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	mkdir -p $limited/inner
	echo 64M >$limited/memory.max
	mkdir $limited-drainer
	sh -ec 'echo $$ >$0/cgroup.procs
		./sonde trace create -o scarce; ./sonde trace enable-event -u "app:*"; ./sonde trace start' \
		$limited-drainer >/dev/null
	read -r drainer <$limited-drainer/cgroup.procs
	kill -STOP "$drainer"
	sh -c 'echo $$ >$0/cgroup.procs && exec "$@"' $limited/inner \
		./tracee fire=40000,2000 memory=$((48 << 20)) >scarce.printed
	./sonde trace destroy >/dev/null 2>scarce.told
	cp -r scarce "$shared"
}

# In the root cgroup nothing can filter the trackers' records, and Sonde drops its neighbours'.
case_crowd() {
	mkfifo crowd-ready crowd-go
	./brief crowd 600 500000 0 <crowd-go >crowd-ready &
	local crowd=$!
	exec 3>crowd-go
	read -r _ <crowd-ready
	./sonde record -F 99 -p $crowd -o crowd.data 2>crowd.told 3>&- &
	await test -e crowd.data
	perf_events $! >crowd.printed
	cp brief neighbour && ./neighbour processes 3 50000 50000 >/dev/null
	exec 3>&-
	wait $crowd $!
}

# CPU 1 is under nohz_full, where the scheduler charges a lone spinner only once a second.
case_tickless() {
	./taskset -c 1 sh -c 'while :; do :; done' &
	await awk '{ exit $14 + $15 < 100 }' /proc/$!/stat
	./sonde record -F 99 -p $! --duration 4 -o tickless.data 2>tickless.told
	./without_bpf ./sonde record -F 99 -p $! --duration 4 -o tickless-no-bpf.data 2>tickless-no-bpf.told
	kill $!
	cp $cpus/nohz_full tickless.printed
}

touch failures.told
for name; do "case_$name"; done
cp ./*.{printed,told,dates,data} "$shared" 2>/dev/null || true
