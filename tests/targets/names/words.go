// Spins in a call that the compiler inlines.
package main

import "fmt"

var sum int

func mix(i int) {
	sum = sum*31 + i/7
}

//go:noinline
func spin() {
	for i := 0; ; i++ {
		mix(i)
	}
}

func main() {
	fmt.Println("ready")
	spin()
}
