package policies

import (
	"slices"
	"time"
)

// Decision is what to do with a message after an attempt.
type Decision struct {
	Action Action
	// Exhausted marks a DeadLetter that would have been a Retry, had there
	// been an attempt left.
	Exhausted bool
	// Tier and Wait are set for a Retry. Wait never exceeds the tier's delay.
	Tier int
	Wait time.Duration
}

// Decide turns the outcome of an attempt, counted from 1, into a decision.
// random, in [0, 1), picks the jitter. Under the default policy the waits are
// at most 5s, 30s, 5m, 30m, 2h, 2h and 2h.
func (p *Policy) Decide(outcome Outcome, attempt int, random float64) Decision {
	action := p.Status.action(outcome)
	if action != Retry {
		return Decision{Action: action}
	}
	if attempt >= p.MaxAttempts {
		return Decision{Action: DeadLetter, Exhausted: true}
	}
	tier := p.tier(attempt)
	wait := p.Tiers[tier] - time.Duration(float64(p.Tiers[tier])*p.Jitter*random)
	wait = max(wait, min(outcome.RetryAfter, slices.Max(p.Tiers))) // Retry-After can only lengthen a wait
	if wait > p.Tiers[tier] {
		longEnough := slices.DeleteFunc(slices.Clone(p.Tiers), func(delay time.Duration) bool { return delay < wait })
		tier = slices.Index(p.Tiers, slices.Min(longEnough))
	}
	return Decision{Action: Retry, Tier: tier, Wait: wait}
}

func (p *Policy) tier(attempt int) int { return min(attempt, len(p.Tiers)) - 1 }

// UsesTiers reports whether a retry may ever wait on the broker.
func (p *Policy) UsesTiers() bool { return p.Retry == Broker && p.MaxAttempts > 1 }

// Waits lists the longest wait before each retry, Retry-After aside.
func (p *Policy) Waits() (waits []time.Duration) {
	for attempt := 1; attempt < p.MaxAttempts && len(p.Tiers) > 0; attempt++ {
		waits = append(waits, p.Tiers[p.tier(attempt)])
	}
	return waits
}

// Longest is how long one message's calls and waits can take. It is capped at a year,
// so that it cannot overflow.
func (p *Policy) Longest() time.Duration {
	total := p.Timeout
	for _, wait := range p.Waits() {
		total = min(total+wait+p.Timeout, 365*24*time.Hour)
	}
	return total
}
