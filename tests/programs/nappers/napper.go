package main

import (
	"os"
	"syscall"
)

// This read blocks its thread, where time.Sleep would only park the goroutine.
//
//go:noinline
func nap() {
	pair, _ := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	timeout := syscall.Timeval{Usec: 50000}
	syscall.SetsockoptTimeval(pair[0], syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, &timeout)
	os.NewFile(uintptr(pair[0]), "socket").Read(make([]byte, 1))
}

func main() {
	nap()
}
