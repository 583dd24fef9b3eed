package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/hopgate/hopgate/test/testkit"
)

// direction names the figures of one half of a trial.
type direction struct{ rate, cpu, memory, allocations, bytes, reads, writes figure }

var (
	in  = direction{inRate, inCPU, inMemory, inAllocations, inBytes, inReads, inWrites}
	out = direction{outRate, outCPU, outMemory, outAllocations, outBytes, outReads, outWrites}
)

// measure times work, and reads what a process spent meanwhile.
func (t *trial) measure(d direction, pid int, work func() error) error {
	countsBefore, countErr := t.counts(d, pid)
	before, _, err := usage(pid)
	if err := errors.Join(err, countErr); err != nil {
		return err
	}
	began := time.Now()
	if err := work(); err != nil {
		return err
	}
	elapsed := time.Since(began)
	after, peakKiB, err := usage(pid)
	t.record(d, cost{elapsed, after - before, peakKiB})
	counts, countErr := t.counts(d, pid)
	if len(counts) != len(countsBefore) {
		return errors.New("the gateway's metrics could be read only once")
	}
	for f, count := range counts {
		t.figures[f] = (count - countsBefore[f]) / float64(t.messages)
	}
	return errors.Join(err, countErr)
}

func (t *trial) record(d direction, c cost) {
	t.figures[d.rate] = float64(t.messages) / c.elapsed.Seconds()
	t.figures[d.cpu] = c.cpu.Seconds() * 1e6 / float64(t.messages)
	t.figures[d.memory] = float64(c.peakKiB) / 1024
}

// counts returns a process's system calls so far and, but for Bento, its allocations.
// Unlike times, they hardly vary between rounds, and so show a small gain.
func (t *trial) counts(d direction, pid int) (figures, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	if err != nil {
		return nil, err
	}
	var reads, writes float64
	_, calls, _ := bytes.Cut(text, []byte("syscr:"))
	if _, err := fmt.Sscanf(string(calls), "%f\nsyscw: %f", &reads, &writes); err != nil {
		return nil, err
	}
	counts := figures{d.reads: reads, d.writes: writes}
	if pid == os.Getpid() {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		counts[d.allocations], counts[d.bytes] = float64(stats.Mallocs), float64(stats.TotalAlloc)
	} else if series, err := testkit.Metrics(t.admin); err == nil { // only the gateway listens there
		counts[d.allocations], counts[d.bytes] = series["go_memstats_mallocs_total"], series["go_memstats_alloc_bytes_total"]
	}
	return counts, nil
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

// resident returns a process's resident size now.
func resident(pid int) (kiB int, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, size, _ := bytes.Cut(status, []byte("VmRSS:"))
	_, err = fmt.Sscan(string(size), &kiB)
	return kiB, err
}
