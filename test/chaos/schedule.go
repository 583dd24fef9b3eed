package main

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// round is one to three faults, in the order of their targets.
type round []fault

func (r round) String() string {
	var names []string
	for _, f := range r {
		names = append(names, f.name)
	}
	return strings.Join(names, " + ")
}

// sparesBystander reports whether every fault concerns only other subscriptions.
func (r round) sparesBystander() bool {
	return !slices.ContainsFunc(r, func(f fault) bool { return !f.is(local) })
}

func (r round) admits(f fault) bool {
	return !slices.ContainsFunc(r, func(other fault) bool {
		return other.target == f.target || !f.tolerates(other) || !other.tolerates(f)
	})
}

// deck deals faults like cards, so that each kind comes once before any comes twice.
// The slow ones are only in every third pass, starting with the first.
type deck struct {
	kinds, left []fault
	passes      int
}

func deckOf(kinds []fault, keep func(fault) bool) *deck {
	return &deck{kinds: slices.DeleteFunc(slices.Clone(kinds), func(f fault) bool { return !keep(f) })}
}

func (d *deck) deal(random *rand.Rand) (r round) {
	for ; len(d.left) == 0; d.passes++ {
		d.left = slices.DeleteFunc(slices.Clone(d.kinds), func(f fault) bool { return f.is(slow) && d.passes%3 != 0 })
		random.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	for range 1 + random.IntN(3) {
		if i := slices.IndexFunc(d.left, r.admits); i >= 0 {
			r = append(r, d.left[i])
			d.left = slices.Delete(d.left, i, i+1)
		}
	}
	slices.SortFunc(r, func(a, b fault) int { return int(a.target - b.target) })
	return r
}

// schedule spreads the partitions evenly over a run. Of the other rounds, every second has
// only local faults, since chance alone would seldom put the bystander to the test.
type schedule struct {
	plan                     plan
	random                   *rand.Rand
	mixed, local, partitions *deck

	faultsDealt, partitionsDealt int
	localIsNext                  bool
}

func newSchedule(p plan) *schedule {
	return &schedule{
		plan:       p,
		random:     rand.New(rand.NewPCG(p.seed, 0)),
		mixed:      deckOf(p.kinds, func(f fault) bool { return f.target != theCluster }),
		local:      deckOf(p.kinds, func(f fault) bool { return f.is(local) }),
		partitions: deckOf(p.kinds, func(f fault) bool { return f.target == theCluster }),
	}
}

func (s *schedule) next() round {
	from := s.mixed
	switch {
	case s.partitionIsDue():
		from = s.partitions
		s.partitionsDealt++
	case s.localIsNext:
		from, s.localIsNext = s.local, false
	default:
		s.localIsNext = len(s.local.kinds) > 0
	}
	r := from.deal(s.random)
	s.faultsDealt += len(r)
	return r
}

func (s *schedule) partitionIsDue() bool {
	wanted := max(s.plan.partitions, min(len(s.partitions.kinds), 1))
	behind := s.partitionsDealt*s.plan.faults <= s.faultsDealt*wanted
	return len(s.mixed.kinds) == 0 || s.partitionsDealt < wanted && behind
}
