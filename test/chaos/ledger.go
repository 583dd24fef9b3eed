package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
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
	fates  [2]fate // in the order of the kind's subscribers
}

// fate is what became of a message in one subscription. Times are the ledger's ticks, from 1.
type fate struct {
	calls, taken, dead      int32
	firstCalled, firstTaken int32
}

func (f fate) settled() bool { return f.taken+f.dead > 0 }

// ledger is written by the publishers, the receiver and the reader of dead letters.
type ledger struct {
	mu       sync.Mutex
	entries  []entry
	accepted int
	ticks    int32
	strays   []string // what arrived altered, at the wrong subscription, or dead for no good reason
}

func bodyOf(n, key int) string {
	return fmt.Sprintf(`{"n":%d,"key":%d,"note":%q}`, n, key, strings.Repeat("x", n%400))
}

// readBody returns the number -1 for a body that is not as it was sent.
func readBody(body []byte) (n, key int) {
	var sent struct{ N, Key int }
	if json.Unmarshal(body, &sent) != nil || string(body) != bodyOf(sent.N, sent.Key) {
		return -1, 0
	}
	return sent.N, sent.Key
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
func (l *ledger) outstanding(from, to int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n, e := range l.entries[from:to] {
		for i, name := range subscribers[e.kind] {
			if e.answer == accepted && !e.fates[i].settled() {
				return fmt.Errorf("message %d is not settled in %s", from+n, name)
			}
		}
	}
	return nil
}
