// Collects garbage beside tight loops, without end. One lost SIGURG stops it for good. It prints a line at each SIGUSR1.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

func main() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	runtime.GOMAXPROCS(6)
	for i := 0; i < 4; i++ {
		go func() {
			for {
			}
		}()
	}
	fmt.Println("ready")
	for {
		runtime.GC()
		select {
		case <-asked:
			fmt.Println("alive")
		default:
		}
	}
}
