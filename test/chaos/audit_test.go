package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAudit(t *testing.T) {
	taken := func(at int32) fate { return fate{calls: 1, taken: 1, firstCalled: at, firstTaken: at} }
	third := func(a answer) fate { // a fate that breaks no rule
		if a == refused {
			return fate{}
		}
		return taken(1)
	}
	order := func(a answer, billing, once fate) entry {
		return entry{kind: "order", answer: a, fates: fates{billing, once, third(a)}, retained: a == accepted}
	}
	step := func(key int, a answer, f fate) entry {
		return entry{kind: "step", key: key, answer: a, fates: fates{f, third(a)}}
	}
	retried := fate{calls: 2, taken: 1, firstCalled: 1, firstTaken: 3}
	for name, c := range map[string]struct {
		entries []entry
		breach  string
	}{
		"delivered and dead-lettered":   {[]entry{order(accepted, taken(1), fate{dead: 1})}, "<nil>"},
		"missed by one subscription":    {[]entry{order(accepted, taken(1), fate{calls: 3})}, `1 lost, such as ["message 0 in once"]`},
		"missed by the external one":    {[]entry{{kind: "invoice", answer: accepted}}, `1 lost, such as ["message 0 in erp"]`},
		"an unknown outcome":            {[]entry{order(unknown, taken(1), fate{})}, "<nil>"},
		"refused and called":            {[]entry{order(refused, fate{calls: 1}, fate{})}, "1 refused"},
		"refused and dead-lettered":     {[]entry{order(refused, fate{}, fate{dead: 1})}, "1 refused"},
		"overtaken during a retry":      {[]entry{step(1, accepted, retried), step(1, accepted, taken(2))}, "1 out of order"},
		"overtaken by another key":      {[]entry{step(1, accepted, retried), step(2, accepted, taken(2))}, "<nil>"},
		"overtaken across a dead step":  {[]entry{step(1, accepted, retried), step(1, accepted, fate{dead: 1}), step(1, accepted, taken(2))}, "1 out of order"},
		"dead of its transform":         {[]entry{{kind: "contact", answer: accepted, fates: fates{{dead: 1}}}}, "1 dead-lettered for no reason"},
		"unreadable, and so uncalled":   {[]entry{{kind: unreadable + warehouse, answer: accepted, fates: fates{{dead: 1}}}}, "<nil>"},
		"delivered, and not retained":   {[]entry{{kind: "order", answer: accepted, fates: fates{taken(1), taken(1), taken(1)}}}, "1 missing from the retained stream"},
		"refused and retained":          {[]entry{{kind: "order", answer: refused, retained: true}}, "1 refused"},
		"an unknown step may come late": {[]entry{step(1, unknown, taken(2)), step(1, accepted, taken(1))}, "<nil>"},
	} {
		if got := fmt.Sprint((&ledger{entries: c.entries}).audit().breach()); !strings.HasPrefix(got, c.breach) {
			t.Errorf("%s: got %s, want %s", name, got, c.breach)
		}
	}
}

func TestAuditOfDelays(t *testing.T) {
	past, future := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for name, c := range map[string]struct {
		answer           answer
		asked, deliverAt time.Time
		calls            []bool // whether each was taken
		breach           string
	}{
		"late":                             {accepted, past, past, []bool{true}, "<nil>"},
		"lost":                             {accepted, past, past, nil, `1 lost, such as ["message 0 in archive"]`},
		"before its deliver_at":            {accepted, past, future, []bool{true}, "1 early"},
		"before the time that was asked":   {accepted, future, past, []bool{true}, "1 early"},
		"early, with an unknown outcome":   {unknown, future, time.Time{}, []bool{true}, "1 early"},
		"early in a call that failed":      {unknown, future, time.Time{}, []bool{false}, "1 early"},
		"missing, with an unknown outcome": {unknown, past, time.Time{}, nil, "<nil>"},
	} {
		var l ledger
		n := l.open("event", 0, 1)
		l.delayed(n, c.asked, false)
		for _, taken := range c.calls { // which may come before the answer
			l.update(n, "archive", func(f *fate, tick int32) { f.noteCall(tick, taken, false) })
		}
		l.delayed(n, c.deliverAt, false)
		l.answered(n, c.answer)
		found := l.audit()
		if got := fmt.Sprint(found.breach()); !strings.HasPrefix(got, c.breach) || len(found.lostDelayed) != len(found.lost) {
			t.Errorf("%s: got %s with %q delayed, want %s", name, got, found.lostDelayed, c.breach)
		}
	}
}

func TestOnlyTheLastWaitIsForDelayedMessages(t *testing.T) {
	l := ledger{entries: []entry{{kind: "event", answer: accepted, due: time.Now()}}}
	if l.outstanding(0, 1) != nil || l.stillDelayed() == nil {
		t.Errorf("before its first call: got %v and %v", l.outstanding(0, 1), l.stillDelayed())
	}
	l.update(0, "archive", func(f *fate, tick int32) { f.noteCall(tick, false, true) })
	if l.outstanding(0, 1) == nil {
		t.Error("it is not outstanding while it is retried")
	}
}

func TestAuditOfOrderedBatches(t *testing.T) {
	type call struct {
		taken bool
		steps []int
	}
	takes := func(steps ...int) call { return call{true, steps} }
	fails := func(steps ...int) call { return call{false, steps} }
	for name, c := range map[string]struct {
		calls  []call
		dead   []int
		breach string
	}{
		"retried together":              {[]call{fails(0, 1, 2), takes(0, 1, 2)}, nil, "<nil>"},
		"halved around a refused step":  {[]call{fails(0, 1, 2), takes(0), fails(1, 2), fails(1), takes(2)}, []int{1}, "<nil>"},
		"a neighbour dies with it":      {[]call{takes(0), fails(1, 2), fails(1)}, []int{1, 2}, `1 dead-lettered for no reason of their own, such as ["message 2 in journal"]`},
		"a neighbour is taken and dies": {[]call{takes(0), fails(1, 2), fails(1), takes(2)}, []int{1, 2}, "1 dead-lettered for no reason"},
		"the refused step is dropped":   {[]call{takes(0), fails(1), takes(2)}, nil, `1 lost, such as ["message 1 in journal"]`},
		"swapped within a batch":        {[]call{takes(0, 2, 1)}, nil, `1 out of order, such as ["message 2 in journal"]`},
		"left out of a batch":           {[]call{takes(0, 2), takes(1)}, nil, "1 out of order"},
		"the second half goes first":    {[]call{fails(0, 1, 2), takes(1, 2), takes(0)}, nil, "2 out of order"},
		"tried alone before its turn":   {[]call{fails(2), takes(0, 1, 2)}, nil, "1 out of order"},
	} {
		var l ledger
		for n := range 3 {
			l.answered(l.open("step", 1, 1), accepted)
			l.update(n, "ordered", func(f *fate, tick int32) { f.noteCall(tick, true, true) })
		}
		for _, call := range c.calls {
			for _, n := range call.steps {
				l.update(n, journal, func(f *fate, tick int32) { f.noteCall(tick, call.taken, len(call.steps) == 1) })
			}
		}
		for _, n := range c.dead {
			l.update(n, journal, func(f *fate, _ int32) { f.dead++ })
		}
		if got := fmt.Sprint(l.audit().breach()); !strings.HasPrefix(got, c.breach) {
			t.Errorf("%s: got %s, want %s", name, got, c.breach)
		}
	}
}
