// Go that C calls back: once, nested, and on a thread that C made. Each case computes in Go, computes
// in C, and sleeps in a system call. With an argument the callbacks are empty and many, so that
// samples fall on the switches between stacks.
package main

/*
void c_enter(int depth);
void c_run_thread(long rounds);
void c_spin(void);
*/
import "C"

import (
	"os"
	"syscall"
	"time"
)

const nestedDepth = 40

var sink uint64
var isBrief = len(os.Args) > 1

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func spin() {
	for end := cpuTime() + 60*time.Millisecond; cpuTime() < end; {
		for i := uint64(0); i < 200000; i++ {
			sink = sink*31 + i
		}
	}
}

//go:noinline
func nap() {
	left := syscall.NsecToTimespec(int64(20 * time.Millisecond))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

//export callback
func callback(depth C.int) {
	if depth > 1 {
		C.c_enter(depth - 1)
		return
	}
	if isBrief {
		return
	}
	spin()
	C.c_spin()
	nap()
}

//go:noinline
func once() {
	C.c_enter(1)
}

//go:noinline
func nested() {
	C.c_enter(nestedDepth)
	for i := 0; isBrief && i < 1000; i++ {
		C.c_enter(3)
	}
}

func threadRounds() C.long {
	if isBrief {
		return 10
	}
	return 1
}

func main() {
	for {
		once()
		nested()
		C.c_run_thread(threadRounds())
		if !isBrief || cpuTime() > 400*time.Millisecond {
			return
		}
	}
}
