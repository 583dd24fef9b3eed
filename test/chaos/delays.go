package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/wire"
)

const (
	shortestDelay = 100 * time.Millisecond
	longestDelay  = 40 * time.Second
	// ladderPatience allows for the longest delay, and for the 3 minutes that RabbitMQ may hold
	// a message whose next queue had no leader.
	ladderPatience = longestDelay + 3*time.Minute + patience
)

// delayable mirrors the template. A delay would reorder steps, and leave gaps in the bystander's ticks.
var delayable = []string{"order", "event", "invoice", "contact"}

// delay gives one request in five a delay, as often below 2 s as above. The seed and the number
// of the request's first message decide. It returns the time that was asked for, or else zero.
func (w *world) delay(header http.Header, kind string, key, first int) (due time.Time) {
	random := rand.New(rand.NewPCG(w.seed, uint64(first)))
	if random.IntN(5) > 0 || !slices.Contains(delayable, kind) || key == doomed || w.upgrading.Load() {
		return time.Time{}
	}
	factor := math.Pow(float64(longestDelay/shortestDelay), random.Float64())
	delay := time.Duration(factor * float64(shortestDelay)).Round(time.Millisecond)
	due = time.Now().Add(delay).Round(0) // the gateways go by the wall clock
	if random.IntN(2) == 0 {
		header.Set(wire.HTTPDelay, fmt.Sprint(delay.Milliseconds(), "ms"))
	} else {
		header.Set(wire.HTTPDeliverAt, due.Format(time.RFC3339Nano))
	}
	return due
}

// delayTally counts what became of accepted messages that were delayed.
type delayTally struct {
	accepted, spooled int
	lateness          []time.Duration // of the first call, in each subscription
}

func (t *delayTally) add(e entry) {
	t.accepted++
	if e.spooled {
		t.spooled++
	}
	for _, f := range e.fates {
		if !f.arrived.IsZero() {
			t.lateness = append(t.lateness, f.arrived.Sub(e.due))
		}
	}
}

func (t delayTally) String() string {
	text := fmt.Sprintf("%d accepted, %d of them into an outbox", t.accepted, t.spooled)
	if len(t.lateness) == 0 {
		return text
	}
	late := slices.Sorted(slices.Values(t.lateness))
	return text + fmt.Sprintf("; first calls were late by %.1f s at the median, %.1f s at p99, and %.1f s at most",
		late[len(late)/2].Seconds(), late[len(late)*99/100].Seconds(), late[len(late)-1].Seconds())
}
