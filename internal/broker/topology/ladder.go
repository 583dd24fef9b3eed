package topology

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"time"
)

// Ladder makes a message wait on the broker. It is a row of queues, its rungs, each with twice the
// time-to-live of the one below. The routing key spells the wait in binary, and the broker passes the
// message down through the rungs whose digit is 1. All messages in a rung wait equally long, so
// none holds up another. None visits a rung twice, which the broker would take for a cycle.
type Ladder struct {
	Name  string        // with which those of its queues and exchanges start
	Step  time.Duration // the wait in the lowest rung
	Rungs int
}

// DelayLadder holds a service's delayed messages, for up to 388 days.
func DelayLadder(service string) Ladder {
	return Ladder{Name: "hopgate." + service + ".delay", Step: 250 * time.Millisecond, Rungs: 27}
}

// OverdueLadder holds the delayed messages that could not be published at their time, between tries.
func OverdueLadder(service string) Ladder {
	return Ladder{Name: "hopgate." + service + ".overdue", Step: 10 * time.Second, Rungs: 1}
}

// Address returns where a message enters for a wait, which is rounded up to whole steps. Each rung has
// an entrance of its own, because one that chose by so long a key would halve the broker's speed.
// The key has the lowest digit first, and ends with that of the rung.
func (l Ladder) Address(wait time.Duration) (exchange, key string) {
	steps := uint64(min(max((wait-1)/l.Step+1, 1), 1<<l.Rungs-1))
	digits := make([]string, bits.Len64(steps))
	for n := range digits {
		digits[n] = strconv.FormatUint(steps>>n&1, 2)
	}
	return l.rungName(len(digits) - 1), strings.Join(digits, ".")
}

// Wait is how long a message with this routing key takes to reach the end.
func (l Ladder) Wait(key string) (wait time.Duration) {
	for n, digit := range words(key) {
		if digit == "1" {
			wait += l.Step << n
		}
	}
	return wait
}

// End is the queue in which every wait ends.
func (l Ladder) End() Queue {
	return Queue{Name: l.Name + ".due", Type: Quorum, Exchange: l.Name + ".due"}
}

// Rung is the n-th queue from the bottom.
func (l Ladder) Rung(n int) Queue {
	return Queue{Name: l.rungName(n), Type: Quorum, Exchange: l.rungName(n), Delay: l.Step << n, DeadLetterExchange: l.below(n), KeepsKey: true}
}

func (l Ladder) rungName(n int) string {
	return fmt.Sprintf("%s.%d", l.Name, (l.Step << n).Milliseconds())
}

// below names the exchange to which a message goes after the n-th rung.
func (l Ladder) below(n int) string {
	if n == 0 {
		return l.End().Exchange
	}
	return l.sorter(n - 1)
}

// sorter names the exchange that sends a message from above into the n-th rung, or past it.
func (l Ladder) sorter(n int) string { return l.rungName(n) + ".sort" }

// Queues lists the rungs from the top, and then the end.
func (l Ladder) Queues() (queues []Queue) {
	for n := l.Rungs - 1; n >= 0; n-- {
		queues = append(queues, l.Rung(n))
	}
	return append(queues, l.End())
}

// Sorters lists the exchanges between the rungs.
func (l Ladder) Sorters() (exchanges []Exchange) {
	for n := range l.Rungs - 1 {
		exchanges = append(exchanges, Exchange{Name: l.sorter(n), Type: Topic})
	}
	return exchanges
}

// Link is a binding, with the queue or the exchange that it leads to.
type Link struct {
	Binding
	To         string
	ToExchange bool
}

// Links lists the sorters' bindings.
func (l Ladder) Links() (links []Link) {
	for n := range l.Rungs - 1 {
		lower := strings.Repeat("*.", n)
		links = append(links,
			Link{Binding: Binding{Exchange: l.sorter(n), Key: lower + "1.#"}, To: l.rungName(n)},
			Link{Binding: Binding{Exchange: l.sorter(n), Key: lower + "0.#"}, To: l.below(n), ToExchange: true})
	}
	return links
}
