package inbound

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/wire"
)

// The reasons for which a delayed message is overdue.
const (
	codeUnroutable    = "UNROUTABLE"
	codeRejected      = "REJECTED"
	codeForbidden     = "FORBIDDEN"
	codeUnconfirmed   = "UNCONFIRMED"
	codeUnavailable   = "UNAVAILABLE"
	codeUnknownFormat = "UNKNOWN_FORMAT"
)

// copiesBackoff spaces out the tries that may each give a copy to the queues that do work.
var copiesBackoff = backoff.Doubling{First: 10 * time.Second, Max: time.Hour}

// nextOverdue returns a message's state after the broker has not taken it. The jitter, from 0
// to 1, keeps a burst that has filled a queue from coming back as one.
func nextOverdue(was wire.Overdue, m *wire.Message, err error, now time.Time, jitter float64) wire.Overdue {
	next := wire.Overdue{Code: overdueCode(err), Copies: was.Copies}
	if next.Code == codeUnconfirmed || next.Code == codeRejected && m.Exchange != "" {
		wait := copiesBackoff.Delay(was.Copies)
		next.Copies, next.NotBefore = was.Copies+1, now.Add(wait-time.Duration(jitter*float64(wait/2)))
	}
	return next
}

func overdueCode(err error) string {
	switch {
	case errors.Is(err, broker.ErrUnroutable):
		return codeUnroutable
	case errors.Is(err, broker.ErrRejected):
		return codeRejected
	case errors.Is(err, broker.ErrForbidden):
		return codeForbidden
	case errors.Is(err, broker.ErrUnconfirmed):
		return codeUnconfirmed
	}
	return codeUnavailable
}

// explainOverdue gives the cause and the remedy.
func explainOverdue(code string, m *wire.Message) string {
	exchange := cmp.Or(m.Exchange, "amq.default")
	switch {
	case code == codeUnroutable && m.Exchange == "":
		return fmt.Sprintf("queue %q does not exist; start the service that declares it", m.RoutingKey)
	case code == codeUnroutable:
		return fmt.Sprintf("no queue is bound to exchange %q for the routing key %q; bind a subscription to it", exchange, m.RoutingKey)
	case code == codeRejected:
		return fmt.Sprintf("a queue behind exchange %q is full or has no leader; make room in it, or start the nodes that hold it", exchange)
	case code == codeForbidden:
		return fmt.Sprintf("the broker's user may not write to exchange %q; give it that permission", exchange)
	case code == codeUnconfirmed:
		return fmt.Sprintf("exchange %q is missing, or a queue behind it is down; declare the exchange, or start the queue's nodes", exchange)
	case code == codeUnknownFormat:
		return "a newer release or another program has delayed the message; run the newer release"
	}
	return fmt.Sprintf("exchange %q, or a subscription's queue behind it, is not in place; mend what the status names", exchange)
}

// explainStranded says why a ladder has not taken a message.
func explainStranded(ladder topology.Ladder, err error) error {
	problem := &broker.Problem{Reason: fmt.Sprintf("the queues %s.* do not confirm it", ladder.Name), Remedy: "start the nodes that hold them", Err: err}
	if refusal, ok := errors.AsType[*ladderError](fromLadder(ladder, err)); ok {
		problem.Reason, problem.Remedy = refusal.Error(), refusal.remedy
	}
	if errors.Is(err, broker.ErrTooLarge) {
		problem.Reason, problem.Remedy = err.Error(), "raise that limit, and restart the gateway"
	}
	problem.Reason = "a due message can be neither published nor put aside, because " + problem.Reason
	return problem
}
