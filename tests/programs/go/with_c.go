//go:build cgo

package main

/*
__attribute__((noinline)) static void hot_in_c(void) { for (volatile int i = 0; i < 200000000; i++); }
*/
import "C"

//go:noinline
func callC() {
	C.hot_in_c()
}
