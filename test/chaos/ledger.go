package main

import (
	"cmp"
	"fmt"
	"sync"
	"time"
)

// answer is what a publisher was told about a message.
type answer int

const (
	unknown  answer = iota // 504, or no answer: it may arrive or not
	accepted               // 202: it must arrive
	refused                // 4xx or 503: it must not
)

// entry is all that is known of one message. Its index in the ledger is in its body.
type entry struct {
	kind   string
	key    int // of a step
	answer answer
	fates  fates // in the order of the kind's subscribers

	due               time.Time // before which it must not arrive; zero unless it is delayed
	spooled, retained bool
}

type fates [3]fate

// fate is what became of a message in one subscription. Times are the ledger's ticks, from 1.
type fate struct {
	calls, taken, dead      int32
	shared, failedAlone     int32 // calls with other messages, and failed calls without
	firstCalled, firstTaken int32
	arrived                 time.Time // of the first call of any sort, by the clock
}

// noteCall counts a call that carried the message. A batch that fails does not count as the
// first call, since it may rightly hold a step together with those ahead of it.
func (f *fate) noteCall(tick int32, taken, alone bool) {
	f.calls++
	f.arrived = cmp.Or(f.arrived, time.Now())
	if taken || alone {
		f.firstCalled = cmp.Or(f.firstCalled, tick)
	}
	if taken {
		f.taken, f.firstTaken = f.taken+1, cmp.Or(f.firstTaken, tick)
	}
	if !alone {
		f.shared++
	} else if !taken {
		f.failedAlone++
	}
}

func (f fate) settled() bool { return f.taken+f.dead > 0 }

// ledger is written by the publishers, the receiver and the reader of dead letters.
type ledger struct {
	mu       sync.Mutex
	entries  []entry
	accepted int
	ticks    int32
	strays   []string // what arrived altered, badly signed, at the wrong subscription, or dead for no good reason
}

// open makes entries for so many messages, and returns the first one's number.
func (l *ledger) open(kind string, key, count int) (first int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range count {
		l.entries = append(l.entries, entry{kind: kind, key: key})
	}
	return len(l.entries) - count
}

func (l *ledger) answered(n int, a answer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries[n].answer = a; a == accepted {
		l.accepted++
	}
}

// delayed notes a time before which a message must not arrive. The latest such time counts.
func (l *ledger) delayed(n int, due time.Time, spooled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := &l.entries[n]
	e.spooled = spooled
	if due.After(e.due) {
		e.due = due
	}
}

// noteRetained reports whether the message is one that belongs in the stream.
func (l *ledger) noteRetained(n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n < 0 || n >= len(l.entries) || l.entries[n].kind != retainedKind {
		return false
	}
	l.entries[n].retained = true
	return true
}

func (l *ledger) size() (sent, accepted int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries), l.accepted
}

// update changes a message's fate in a subscription, or notes that it has none there.
func (l *ledger) update(n int, subscription string, change func(f *fate, tick int32)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ticks++; n >= 0 && n < len(l.entries) {
		for i, name := range subscribers[l.entries[n].kind] {
			if name == subscription {
				change(&l.entries[n].fates[i], l.ticks)
				return
			}
		}
	}
	l.strays = append(l.strays, fmt.Sprintf("message %d in %s", n, subscription))
}

func (l *ledger) stray(what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strays = append(l.strays, what)
}

// outstanding fails while an accepted message with a number in this range is unsettled anywhere.
// A delayed one counts from its first call on.
func (l *ledger) outstanding(from, to int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n, e := range l.entries[from:to] {
		for i, name := range subscribers[e.kind] {
			waits := !e.due.IsZero() && e.fates[i].calls == 0
			if e.answer == accepted && !e.fates[i].settled() && !waits {
				return fmt.Errorf("message %d is not settled in %s", from+n, name)
			}
		}
	}
	return nil
}

// stillDelayed fails while an accepted message that was delayed is unsettled anywhere.
func (l *ledger) stillDelayed() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n, e := range l.entries {
		for i, name := range subscribers[e.kind] {
			if e.answer == accepted && !e.due.IsZero() && !e.fates[i].settled() {
				return fmt.Errorf("message %d, due at %s, is not settled in %s", n, e.due.Format(time.TimeOnly), name)
			}
		}
	}
	return nil
}
