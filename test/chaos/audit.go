package main

import (
	"errors"
	"fmt"
)

// findings is the account of a run. A message counts once for each of its subscriptions,
// but for the answers.
type findings struct {
	answers                         [refused + 1]int
	delivered, deadLettered, copies int

	lost, phantoms, disordered, strays []string

	external *findings // the external subscription's share
}

func (l *ledger) audit() findings {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := findings{strays: l.strays, external: &findings{}}
	latest := map[int]int32{} // by key, when the last step so far was first taken
	for n, e := range l.entries {
		found.answers[e.answer]++
		for i, name := range subscribers[e.kind] {
			describe := func() string { return fmt.Sprintf("message %d in %s", n, name) }
			found.count(e.answer, e.fates[i], describe)
			if name == external {
				found.external.count(e.answer, e.fates[i], describe)
			}
		}
		// A step whose answer is unknown may arrive at any time, and a dead letter releases its key.
		if f := e.fates[0]; e.kind == "step" && e.answer == accepted && f.calls > 0 {
			if f.firstCalled < latest[e.key] {
				found.disordered = append(found.disordered, fmt.Sprintf("message %d of key %d", n, e.key))
			}
			if f.dead == 0 {
				latest[e.key] = max(latest[e.key], f.firstTaken)
			}
		}
	}
	return found
}

func (found *findings) count(a answer, f fate, name func() string) {
	switch {
	case a == refused && f.calls+f.dead > 0:
		found.phantoms = append(found.phantoms, name())
	case a != accepted:
	case f.taken > 0:
		found.delivered++
		found.copies += int(f.taken) - 1
	case f.dead > 0:
		found.deadLettered++
	default:
		found.lost = append(found.lost, name())
	}
}

func (found findings) breach() (err error) {
	for what, cases := range map[string][]string{
		"lost": found.lost, "refused, and yet arrived": found.phantoms, "out of order": found.disordered, "altered or astray": found.strays,
	} {
		if len(cases) > 0 {
			err = errors.Join(err, fmt.Errorf("%d %s, such as %q", len(cases), what, cases[:min(len(cases), 10)]))
		}
	}
	return err
}

func (found findings) fates() string {
	return fmt.Sprintf("%d delivered, %d dead-lettered, %d lost; %d duplicate deliveries", found.delivered, found.deadLettered, len(found.lost), found.copies)
}

func (found findings) String() string {
	return fmt.Sprintf(`messages: %d accepted, %d refused, %d with an unknown outcome
for each subscription, of the accepted: %s
of those, from the external queue: %s
%d refused that arrived, %d out of order, %d altered or astray
`, found.answers[accepted], found.answers[refused], found.answers[unknown],
		found.fates(), found.external.fates(),
		len(found.phantoms), len(found.disordered), len(found.strays))
}
