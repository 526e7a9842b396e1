#!/bin/bash
# Steps the wall clock under sessions. It runs in the guest, for test_clock_steps.py.
# Each run of ./emitter comes between two lines of NAME.dates.
set -eu

fire() {
	date +%s%N >>"$1.dates"
	./emitter plain 1 >/dev/null
	date +%s%N >>"$1.dates"
}

# A command makes the drainer look at the clocks, however slow the guest is.
step() {
	date -s "$1 seconds" >/dev/null
	./sonde trace status >/dev/null
}

begin() {
	./sonde trace create "$1" -o "$@"
	./sonde trace enable-event -u app:step
	./sonde trace enable-event -k sched_process_exec
}

begin early
step +500
./sonde trace start
fire early
./sonde trace stop 2>early.told
step +500
./sonde trace destroy 2>>early.told

begin both
./sonde trace start
fire both
step +3600
fire both
step -7200
fire both
./sonde trace stop 2>both.told
./sonde trace destroy 2>>both.told

begin revived
./sonde trace start
step +100
fire revived
killed=0
for process in /proc/[0-9]*; do
	if [[ $(cat "$process/comm" 2>/dev/null) == sonde-drainer ]]; then
		kill -KILL "${process#/proc/}" 2>/dev/null && killed=1
	fi
done
((killed))
step +200
fire revived
./sonde trace destroy 2>revived.told

begin snapshot --snapshot
./sonde trace start
fire snapshot
step +3600
fire snapshot
./sonde trace snapshot record 2>snapshot.told
./sonde trace destroy

./sonde trace record -o recorded -- sh -c './emitter plain 1; date -s "-60 seconds"' 2>recorded.told
chmod -R a+rX .
