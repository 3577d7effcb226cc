// An HTTP server that checks its own work and can profile itself. Usage: server PORT
package main

import (
	"crypto/sha256"
	"net/http"
	"net/http/pprof"
	"os"
	"runtime"
	"sync/atomic"
	"time"
)

func digest(depth int) [32]byte {
	if depth == 0 {
		return sha256.Sum256(make([]byte, 64<<10))
	}
	inner := digest(depth - 1) // Grows, and so moves, the goroutine's stack.
	return sha256.Sum256(inner[:])
}

// A collection can stop this loop only by preempting it with SIGURG.
func collectBesideTightLoop() {
	var done int32
	go func() {
		for atomic.LoadInt32(&done) == 0 {
		}
	}()
	time.Sleep(time.Millisecond)
	runtime.GC()
	atomic.StoreInt32(&done, 1)
}

func main() {
	expected := digest(200)
	go func() {
		for range time.Tick(100 * time.Millisecond) {
			collectBesideTightLoop()
		}
	}()
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if digest(200) != expected {
			panic("wrong digest")
		}
	})
	http.HandleFunc("/profile", pprof.Profile)
	http.HandleFunc("/quit", func(w http.ResponseWriter, r *http.Request) {
		collectBesideTightLoop()
		os.Exit(0)
	})
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
