// Writes cpu.pb.gz, heap.pb.gz, block.pb.gz and goroutine.pb.gz with Go's own profiler.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var kept [][]byte
var sink int

//go:noinline
func spin() {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 3e8; syscall.Getrusage(syscall.RUSAGE_SELF, &usage) {
		for i := 0; i < 1e6; i++ {
			sink += i
		}
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 400; i++ {
		kept = append(kept[:i/2], make([]byte, 100000))
	}
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pb.gz")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.SetBlockProfileRate(1)
	pprof.StartCPUProfile(create("cpu"))
	pprof.Do(context.Background(), pprof.Labels("route", "/spin"), func(context.Context) { spin() })
	pprof.StopCPUProfile()
	allocate()
	<-time.After(10 * time.Millisecond)
	runtime.GC()
	for _, name := range []string{"heap", "block", "goroutine"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
}
