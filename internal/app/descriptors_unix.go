//go:build unix

package app

import (
	"math"
	"syscall"
)

// maxOpenFiles is the process's limit, which Go has raised to the hard one at the start.
func maxOpenFiles() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
