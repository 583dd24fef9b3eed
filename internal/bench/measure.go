package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"
)

// result is what one direction cost one process.
type result struct {
	messages int
	elapsed  time.Duration
	cpu      time.Duration
	peakKiB  int
}

func (r result) String() string {
	return fmt.Sprintf("%10.0f %7d %5d", float64(r.messages)/r.elapsed.Seconds(), r.cpu.Microseconds()/int64(r.messages), r.peakKiB>>10)
}

// measure times work, and reads what a process spent meanwhile.
func measure(pid, messages int, work func() error) (result, error) {
	before, _, err := usage(pid)
	if err != nil {
		return result{}, err
	}
	start := time.Now()
	if err := work(); err != nil {
		return result{}, err
	}
	elapsed := time.Since(start)
	after, peakKiB, err := usage(pid)
	return result{messages, elapsed, after - before, peakKiB}, err
}

// usage returns a process's user and system time, and its largest resident size so far.
func usage(pid int) (cpu time.Duration, peakKiB int, err error) {
	stat, statErr := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err := errors.Join(statErr, statusErr); err != nil {
		return 0, 0, err
	}
	const tick = 10 * time.Millisecond
	var user, system time.Duration
	afterName := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	_, peak, _ := bytes.Cut(status, []byte("VmHWM:"))
	_, err = fmt.Sscan(fmt.Sprintf("%s %s %s", afterName[11], afterName[12], peak), &user, &system, &peakKiB)
	return (user + system) * tick, peakKiB, err
}
