// Keeps goroutines computing, allocating and switching; with an argument, it makes a few calls and ends.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sort"
	"time"
)

var kept [][]int

//go:noinline
func leaf(n int) int {
	sum := 0
	for i := 0; i < n; i++ {
		sum += i ^ sum>>3
	}
	return sum
}

//go:noinline
func middle(n int) int { return leaf(n) + 1 }

//go:noinline
func compute(turns chan int) {
	for {
		turns <- middle(20000)
	}
}

//go:noinline
func allocate(n int) {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = int(time.Now().UnixNano()*7919) % 1000
	}
	sort.Ints(numbers)
	kept = append(kept[len(kept)/1000:], numbers)
}

// The main goroutine stays on the main thread, where a test can follow it.
func init() {
	if len(os.Args) > 1 {
		runtime.LockOSThread()
	}
}

func main() {
	if len(os.Args) > 1 {
		allocate(middle(3))
		return
	}
	turns := make(chan int)
	go compute(turns)
	fmt.Println("ready")
	for range turns {
		allocate(500)
	}
}
