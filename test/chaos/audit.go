package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// findings is the account of a run. A message counts once for each of its subscriptions,
// but for the answers.
type findings struct {
	answers  [refused + 1]int
	total    tally
	tallies  map[string]tally // by subscription
	delays   delayTally
	retained int

	lost, phantoms, disordered, blameless, strays []string
	early, unretained                             []string
	lostDelayed                                   []string // which are among the lost too
}

// tally counts what became of accepted messages.
type tally struct{ delivered, deadLettered, lost, copies, inBatches int }

func (l *ledger) audit() findings {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := findings{strays: l.strays, tallies: map[string]tally{}}
	progress := stepProgress{}
	for n, e := range l.entries {
		found.addMessage(n, e)
		for i, name := range subscribers[e.kind] {
			found.addFate(n, e, name, e.fates[i], progress)
		}
	}
	return found
}

// addMessage counts what concerns a message as a whole.
func (found *findings) addMessage(n int, e entry) {
	found.answers[e.answer]++
	if e.answer == accepted && !e.due.IsZero() {
		found.delays.add(e)
	}
	switch {
	case e.answer == refused && e.retained:
		found.phantoms = append(found.phantoms, fmt.Sprintf("message %d in the retained stream", n))
	case e.answer == accepted && e.retained:
		found.retained++
	case e.answer == accepted && e.kind == retainedKind:
		found.unretained = append(found.unretained, fmt.Sprint("message ", n))
	}
}

// addFate judges what became of a message in one subscription.
func (found *findings) addFate(n int, e entry, name string, f fate, progress stepProgress) {
	note := func(cases *[]string) { *cases = append(*cases, fmt.Sprintf("message %d in %s", n, name)) }
	if e.answer == refused && f.calls+f.dead > 0 {
		note(&found.phantoms)
	}
	if isBlameless(e.kind, name, f) {
		note(&found.blameless)
	}
	if !f.arrived.IsZero() && f.arrived.Before(e.due) {
		found.early = append(found.early, fmt.Sprintf("message %d in %s, by %s", n, name, e.due.Sub(f.arrived)))
	}
	if e.answer != accepted { // a step whose answer is unknown may arrive at any time
		return
	}
	found.total, found.tallies[name] = found.total.with(f), found.tallies[name].with(f)
	if !f.settled() {
		note(&found.lost)
	}
	if !f.settled() && !e.due.IsZero() {
		note(&found.lostDelayed)
	}
	if e.kind == "step" {
		if inOrder := progress.advance(lane{name, e.key}, f); !inOrder {
			note(&found.disordered)
		}
	}
}

// isBlameless reports whether a message is a dead letter for the sake of its batch or its
// transform. A reason of its own is a failed call that held no other message.
func isBlameless(kind, subscription string, f fate) bool {
	judged := slices.Contains(batched, subscription) || slices.Contains(transformed, subscription)
	return judged && f.dead > 0 && f.failedAlone == 0 && !strings.HasPrefix(kind, unreadable)
}

// lane is the steps of one key in one subscription.
type lane struct {
	subscription string
	key          int
}

// stepProgress holds when the last step so far of each lane was first taken.
type stepProgress map[lane]int32

// advance takes a lane's next step, and reports whether its first call came after those ahead were taken.
func (p stepProgress) advance(l lane, f fate) (inOrder bool) {
	inOrder = f.firstCalled == 0 || f.firstCalled >= p[l]
	if f.dead == 0 { // a dead letter releases its key
		p[l] = max(p[l], f.firstTaken)
	}
	return inOrder
}

func (t tally) with(f fate) tally {
	switch {
	case f.taken > 0:
		t.delivered++
		t.copies += int(f.taken) - 1
	case f.dead > 0:
		t.deadLettered++
	default:
		t.lost++
	}
	if f.shared > 0 {
		t.inBatches++
	}
	return t
}

func (t tally) String() string {
	return fmt.Sprintf("%d delivered, %d dead-lettered, %d lost; %d duplicate deliveries; %d sent in batches",
		t.delivered, t.deadLettered, t.lost, t.copies, t.inBatches)
}

func (found findings) breach() (err error) {
	for what, cases := range map[string][]string{
		"lost": found.lost, "refused, and yet arrived": found.phantoms, "out of order": found.disordered,
		"dead-lettered for no reason of their own": found.blameless, "altered, badly signed or astray": found.strays,
		"early": found.early, "missing from the retained stream": found.unretained,
	} {
		if len(cases) > 0 {
			err = errors.Join(err, fmt.Errorf("%d %s, such as %q", len(cases), what, cases[:min(len(cases), 10)]))
		}
	}
	return err
}

func (found findings) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "messages: %d accepted, %d refused, %d with an unknown outcome\n", found.answers[accepted], found.answers[refused], found.answers[unknown])
	fmt.Fprintf(&text, "for each subscription, of the accepted: %s\n", found.total)
	for _, name := range queues {
		fmt.Fprintf(&text, "  %-10s %s\n", name, found.tallies[name])
	}
	fmt.Fprintf(&text, "delayed messages: %s; %d early, %d lost\n", found.delays, len(found.early), len(found.lostDelayed))
	fmt.Fprintf(&text, "the retained stream: %d of the accepted, %d missing\n", found.retained, len(found.unretained))
	fmt.Fprintf(&text, "%d refused that arrived, %d out of order, %d dead-lettered for no reason of their own, %d altered, badly signed or astray\n",
		len(found.phantoms), len(found.disordered), len(found.blameless), len(found.strays))
	return text.String()
}
