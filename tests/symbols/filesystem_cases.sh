#!/bin/bash
# Runs in the guest, in a folder that holds Sonde and the programs job1 to job12. In each place it
# puts four: two with a build id, and two without. test_filesystems.py checks the recordings.
# shellcheck disable=SC2016 # the dollars are for inner shells
set -e
shared=$PWD
cp sonde job* /tmp && cd /tmp
mount -t tmpfs none /usr/lib/debug
folders=()

mkfs.btrfs -q -M /dev/ram0
mkdir btrfs
mount /dev/ram0 btrfs
for n in 1 2 3 4; do
	btrfs -q subvolume create btrfs/$n
	cp job$n btrfs/$n/job
	[[ $(stat -c %i btrfs/$n/job) == 257 ]]
	folders+=("btrfs/$n")
done

# Every other program is copied up, and the rest stay in the lower layer.
overlay() { # on|off NUMBER...
	mkdir -p "$1"/{lower,layers,merged}
	mount -t tmpfs none "$1/lower"
	mount -t tmpfs none "$1/layers"
	mkdir "$1"/layers/{upper,work}
	for n in "${@:2}"; do install -D "job$n" "$1/lower/$n/job"; done
	mount -t overlay overlay "$1/merged" \
		-o "lowerdir=$1/lower,upperdir=$1/layers/upper,workdir=$1/layers/work,xino=$1"
	for n in "${@:2}"; do
		((n % 2)) || chmod +x "$1/merged/$n/job"
		folders+=("$1/merged/$n")
	done
}
overlay off 5 6 7 8
overlay on 9 10 11 12

record() {
	./sonde record -q -F 199 "$@"
}
record -o launched.data sh -c 'for folder; do $folder/job 200000 & done; wait' sh "${folders[@]}"
# Sonde hears of the mappings only after the programs have ended.
record -o late.data sh -c 'kill -STOP $PPID; for folder; do $folder/job 200000; done; kill -CONT $PPID' \
	sh "${folders[@]}"

# All run at one path, each in a mount namespace of its own.
mkdir app
pids=()
for folder in "${folders[@]}"; do
	unshare -m sh -c 'mount --bind "$0" app && exec app/job 1000000000' "$folder" &
	pids+=($!)
	until grep -q ^work_ "/proc/$!/comm"; do sleep 0.1; done
	renice -n 19 $! >/dev/null
done
record -o attached.data -p "$(IFS=, && echo "${pids[*]}")" --duration 3
kill "${pids[@]}"
cp ./*.data "$shared"
