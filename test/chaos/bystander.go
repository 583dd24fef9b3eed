package main

import (
	"fmt"
	"sync"
	"time"
)

// maxGap is the pause in the bystander's deliveries that another subscription's fault must stay under.
const maxGap = 2 * time.Second

// disturbance is what the bystander has had to bear.
type disturbance struct {
	gap        time.Duration
	duplicates int
}

func (d *disturbance) add(other disturbance) {
	d.gap, d.duplicates = max(d.gap, other.gap), d.duplicates+other.duplicates
}

func (d disturbance) String() string {
	return fmt.Sprintf("a longest gap of %.2f s, and %d duplicates", d.gap.Seconds(), d.duplicates)
}

// bystanderWatch measures the deliveries of the subscription that no fault aims at.
type bystanderWatch struct {
	mu              sync.Mutex
	last            time.Time // of a first delivery, or zero while there is no load
	since           mark
	overall, window disturbance
}

// setLoad keeps a pause in the load from counting as a gap.
func (b *bystanderWatch) setLoad(running bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.measureGap()
	if b.last = (time.Time{}); running {
		b.last = time.Now()
	}
}

func (b *bystanderWatch) delivered(n int, repeated bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case repeated:
		b.overall.duplicates++
		if n >= b.since.n { // an older message may come again because of an earlier round
			b.window.duplicates++
		}
	case !b.last.IsZero():
		b.measureGap()
		b.last = time.Now()
	}
}

// measureGap counts the time since the last delivery. The caller holds mu.
func (b *bystanderWatch) measureGap() {
	if !b.last.IsZero() {
		gap := time.Since(b.last)
		b.overall.gap = max(b.overall.gap, gap)
		b.window.gap = max(b.window.gap, min(gap, time.Since(b.since.at)))
	}
}

// open starts a window, in which nothing from before the mark counts.
func (b *bystanderWatch) open(since mark) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.since, b.window = since, disturbance{}
}

// read includes a gap that has not ended yet.
func (b *bystanderWatch) read() (window, overall disturbance) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.measureGap()
	return b.window, b.overall
}

func (w *world) servesBystander(since mark, r *replica) error {
	return w.traffic.seen(since, r.name, publish("tick"), delivery(bystander))
}

// awaitSteady waits for a second within which both replicas take and deliver the bystander's new messages.
func (w *world) awaitSteady() error {
	return await(patience, func() error {
		since := w.markNewMessages()
		return await(time.Second, w.everyReplica(func(r *replica) error { return w.servesBystander(since, r) }))
	})
}
