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
	Name  string        // of the exchange by which a message enters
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

// Key returns the routing key for a wait, which it rounds up to whole steps. The lowest digit
// comes first, so the key's length says which rung is the first.
func (l Ladder) Key(wait time.Duration) string {
	steps := uint64(min(max((wait-1)/l.Step+1, 1), 1<<l.Rungs-1))
	digits := make([]string, bits.Len64(steps))
	for n := range digits {
		digits[n] = strconv.FormatUint(steps>>n&1, 2)
	}
	return strings.Join(digits, ".")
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
	return Queue{Name: l.rungName(n), Type: Quorum, Delay: l.Step << n, DeadLetterExchange: l.below(n), KeepsKey: true}
}

func (l Ladder) rungName(n int) string {
	return fmt.Sprintf("%s.%d", l.Name, (l.Step << n).Milliseconds())
}

// below names the exchange to which a message goes after the n-th rung.
func (l Ladder) below(n int) string {
	if n == 0 {
		return l.End().Exchange
	}
	return l.rungName(n - 1)
}

// Queues lists the rungs from the top, and then the end.
func (l Ladder) Queues() (queues []Queue) {
	for n := l.Rungs - 1; n >= 0; n-- {
		queues = append(queues, l.Rung(n))
	}
	return append(queues, l.End())
}

// Exchanges lists the entrance, and the exchange of each rung that has another above it.
func (l Ladder) Exchanges() []Exchange {
	exchanges := []Exchange{{Name: l.Name, Type: Topic}}
	for n := range l.Rungs - 1 {
		exchanges = append(exchanges, Exchange{Name: l.rungName(n), Type: Topic})
	}
	return exchanges
}

// Link is a binding, with the queue or the exchange that it leads to.
type Link struct {
	Binding
	To         string
	ToExchange bool
}

// Links lists the bindings from the bottom up, so that no message can enter before its way down is there.
func (l Ladder) Links() (links []Link) {
	for n := range l.Rungs {
		rung, lower := l.rungName(n), strings.Repeat("*.", n)
		links = append(links, Link{Binding: Binding{Exchange: l.Name, Key: lower + "1"}, To: rung})
		if n < l.Rungs-1 {
			links = append(links,
				Link{Binding: Binding{Exchange: rung, Key: lower + "1.#"}, To: rung},
				Link{Binding: Binding{Exchange: rung, Key: lower + "0.#"}, To: l.below(n), ToExchange: true})
		}
	}
	return links
}
