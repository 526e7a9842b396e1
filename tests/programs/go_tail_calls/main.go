// The compiler gives outer a Depth method that jumps to inner's. The stacks move meanwhile.
package main

import "fmt"

type measurer interface{ Depth(levels int) int }

type inner struct{ next measurer }

type outer struct {
	padding int
	*inner
}

//go:noinline
func (in *inner) Depth(levels int) int {
	if levels < 0 {
		panic(levels)
	}
	if levels == 0 {
		return 0
	}
	return in.next.Depth(levels-1) + 1
}

func main() {
	whole := &outer{inner: &inner{}}
	whole.next = whole
	results := make(chan int)
	for i := 0; i < 4; i++ {
		go func() {
			defer func() {
				recover()
				results <- whole.next.Depth(500)
			}()
			whole.next.Depth(-1)
		}()
	}
	fmt.Println(<-results + <-results + <-results + <-results)
}
