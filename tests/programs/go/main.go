// Command shelf spends its time on goroutine stacks, on the system stack, and in the vDSO.
// Given a file name, it writes its own profile there.
package main

import (
	"context"
	"os"
	"runtime/pprof"
	"sync"
	"time"
)

var sink [][]byte

func mix(x uint64) uint64 {
	return x * x * x * x * x * x * x * x
}

//go:noinline
func hot() (x uint64) {
	for i := uint64(0); i < 100000000; i++ {
		x = mix(x + i)
	}
	return x
}

//go:noinline
func descend(levels int) uint64 {
	if levels > 1 {
		return descend(levels-1) + 1
	}
	return hot()
}

//go:noinline
func allocate() {
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		sink = append(sink[:0], make([]byte, 40000))
	}
}

//go:noinline
func watchClock() {
	for start, i := time.Now(), 0; i < 8000000; i++ {
		_ = time.Since(start)
	}
}

func main() {
	if len(os.Args) > 1 {
		file, _ := os.Create(os.Args[1])
		_ = pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	var group sync.WaitGroup
	group.Add(1)
	go func() {
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("job", "descend")))
		descend(1000)
		group.Done()
	}()
	group.Wait()
	allocate()
	watchClock()
	callC()
}
