package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/status"
)

// Gap is a time of which records are, or may be, missing.
type Gap struct {
	From    time.Time `json:"from,omitzero"` // zero if it is not known
	To      time.Time `json:"to,omitzero"`   // zero if it has no end yet
	Replica string    `json:"replica,omitempty"`
	Dropped int64     `json:"dropped,omitempty"`
	Reason  string    `json:"reason,omitempty"`
}

// lostAfter is how long after its last group a writer that has not said goodbye is taken for lost.
const lostAfter = keepAlive + broker.ClockSlack

// coverage works out, from the groups' headings, which times a search can speak for.
type coverage struct {
	from    time.Time       // every record since then that was written is in the groups
	isWhole bool            // the first group is the first that was ever written
	latest  time.Time       // at which a replica has sent a group
	numbers map[run]int64   // of each writer's latest group
	runs    map[run]heading // the same group's heading, for replicas
	open    int             // runs without a last group
	gaps    []Gap
	heard   map[run]Gap // of replicas that did not write, by the gap's start
}

type run struct {
	replica string
	began   int64
}

// add reports false for a group that has been added before.
func (c *coverage) add(h heading, offset int64) (isNew bool) {
	key := run{h.Replica, h.Began.UnixNano()}
	if h.Number <= c.numbers[key] {
		return false
	}
	if c.numbers == nil {
		c.numbers, c.runs, c.heard = map[run]int64{}, map[run]heading{}, map[run]Gap{}
		c.from, c.isWhole = h.Sent, offset == 0 && h.Number == 1 && h.Sent.Sub(h.Began) < broker.ClockSlack
		if c.isWhole {
			c.from = h.Began
		}
	}
	c.numbers[key] = h.Number
	if dropped := h.Dropped; dropped.Dropped > 0 {
		dropped.Replica, dropped.Reason = h.Replica, "it could not write, and had no room for more records"
		c.gaps = append(c.gaps, dropped)
	}
	for _, gap := range h.Others {
		if key := keyOf(gap); gap.To.After(c.heard[key].To) {
			c.heard[key] = gap
		}
	}
	if !h.Command { // which says nothing of the messages that flowed meanwhile
		c.addToRun(key, h)
	}
	return true
}

func (c *coverage) addToRun(key run, h heading) {
	if _, known := c.runs[key]; !known {
		if idleSince := later(c.from, c.latest); c.open == 0 && h.Began.After(idleSince) {
			c.gaps = append(c.gaps, Gap{From: idleSince, To: h.Began, Reason: "no replica was writing history"})
		}
		c.open++
	}
	if h.Last {
		c.open--
	}
	c.runs[key], c.latest = h, later(c.latest, h.Sent)
}

// successorOf returns when another run took the name of one, or zero.
func (c *coverage) successorOf(last heading) (began time.Time) {
	for _, other := range c.runs {
		if other.Replica == last.Replica && other.Began.After(last.Sent) && (began.IsZero() || other.Began.Before(began)) {
			began = other.Began
		}
	}
	return began
}

// conclude returns the time that was covered since a start, which may be zero, and its gaps.
// now is when the search has looked for the end of the stream, and zero if it has stopped before that end.
func (c *coverage) conclude(since, now time.Time, replicas []status.Heartbeat) (from, to time.Time, gaps []Gap) {
	from, gaps = later(since, c.from), slices.Concat(c.gaps, c.unwritten(replicas))
	if since.Before(c.from) && (!since.IsZero() || !c.isWhole) {
		gaps = append(gaps, Gap{From: since, To: c.from, Reason: "the history does not reach back that far; it is newer, was deleted, or is past its limits"})
	}
	if c.runs != nil && c.open == 0 && !now.IsZero() {
		gaps = append(gaps, Gap{From: later(c.from, c.latest), Reason: "no replica is writing history"})
	}
	for _, last := range c.runs {
		upTo, gap := endOf(last, cmp.Or(now, c.latest), replicas)
		if gap != nil {
			gap.To = c.successorOf(last)
			gaps = append(gaps, *gap)
		}
		if !upTo.IsZero() && (to.IsZero() || upTo.Before(to)) {
			to = upTo
		}
	}
	gaps = slices.DeleteFunc(gaps, func(g Gap) bool { return !g.To.IsZero() && g.To.Before(since) })
	slices.SortStableFunc(gaps, func(a, b Gap) int { return cmp.Or(a.From.Compare(b.From), cmp.Compare(a.Replica, b.Replica)) })
	if to = cmp.Or(to, c.latest); !to.After(from) {
		return time.Time{}, time.Time{}, gaps
	}
	return from, to, gaps
}

// endOf judges a run by its last group. If it is still writing, later groups may hold anything since upTo.
func endOf(last heading, now time.Time, replicas []status.Heartbeat) (upTo time.Time, gap *Gap) {
	var said status.History
	isSilent := now.Sub(last.Sent) > lostAfter
	for _, r := range replicas {
		if r.Name == last.Replica && r.History != nil && r.StartedAt.Sub(last.Began).Abs() < time.Second {
			said, isSilent = *r.History, isSilent || r.Silent && r.SeenAt.Add(spacing).After(last.Sent)
		}
	}
	if said.Groups == last.Number {
		last.UpTo = later(last.UpTo, said.WrittenTo)
	}
	switch {
	case last.Last || !said.BehindSince.IsZero(): // which is a gap already
		return upTo, nil
	case isSilent:
		return upTo, &Gap{From: last.UpTo, Replica: last.Replica, Reason: "it wrote no more; it was killed, or cannot write"}
	}
	return last.UpTo, nil
}

// unwritten lists the times in which replicas did not write, as they say now or have told the others.
func (c *coverage) unwritten(replicas []status.Heartbeat) []Gap {
	all := maps.Clone(c.heard)
	present := gapsOf(replicas, time.Time{})
	for _, gap := range present {
		delete(all, keyOf(gap))
	}
	return slices.DeleteFunc(slices.AppendSeq(present, maps.Values(all)), c.isFilled)
}

// isFilled reports whether a replica has since written the records that it held during a gap.
func (c *coverage) isFilled(gap Gap) bool {
	for _, last := range c.runs {
		if last.Replica == gap.Replica && !gap.To.IsZero() && !last.Began.After(gap.From) && (last.Last || last.UpTo.After(gap.To)) && last.Sent.After(gap.From) {
			return true
		}
	}
	return false
}

func keyOf(gap Gap) run { return run{gap.Replica, gap.From.UnixNano()} }

// gapsOf lists the replicas that do not write. The gap of one that still runs ends at now, which may be zero.
func gapsOf(replicas []status.Heartbeat, now time.Time) (gaps []Gap) {
	for _, r := range replicas {
		gap := Gap{Replica: r.Name, To: now}
		if r.Gone {
			gap.To = r.SeenAt
		}
		switch {
		case r.History == nil:
			gap.From, gap.Reason = r.StartedAt, "its routes have no history"
		case !r.History.BehindSince.IsZero():
			gap.From, gap.Reason = r.History.BehindSince, "it cannot write: "+r.History.Problem
		default:
			continue
		}
		gaps = append(gaps, gap)
	}
	return gaps
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

const unreadable = "the stream holds entries that another program, or a newer version, has written"

func (c *coverage) addUnreadable() {
	if !slices.ContainsFunc(c.gaps, func(g Gap) bool { return g.Reason == unreadable }) {
		c.gaps = append(c.gaps, Gap{From: c.latest, Reason: unreadable})
	}
}
