package inbound

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/wire"
)

// The reasons for which a delayed message is overdue.
const (
	codeUnroutable    = "UNROUTABLE"
	codeRejected      = "REJECTED"
	codeForbidden     = "FORBIDDEN"
	codeTooLarge      = "TOO_LARGE"
	codeUnconfirmed   = "UNCONFIRMED"
	codeUnavailable   = "UNAVAILABLE"
	codeUnknownFormat = "UNKNOWN_FORMAT"
)

// copiesBackoff spaces out the tries that may each give a copy to the queues that do work.
var copiesBackoff = backoff.Doubling{First: 10 * time.Second, Max: time.Hour}

// nextOverdue returns a message's state after the broker has not taken it. queues are those to which the routes send it.
func nextOverdue(was wire.Overdue, err error, queues []string, now time.Time) wire.Overdue {
	next := wire.Overdue{Code: overdueCode(err), Copies: was.Copies}
	switch {
	case next.Code == codeRejected && was.Code != codeRejected && len(queues) > 1:
		next.Copies, next.Queues = was.Copies+1, queues
	case next.Code == codeRejected, next.Code == codeUnconfirmed:
		next.Copies, next.NotBefore = was.Copies+1, now.Add(copiesBackoff.Delay(was.Copies))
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
	case errors.Is(err, broker.ErrTooLarge):
		return codeTooLarge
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
	case code == codeTooLarge:
		return "the message is over the broker's max_message_size; raise that limit"
	case code == codeUnconfirmed:
		return fmt.Sprintf("exchange %q is missing, or a queue behind it is down; declare the exchange, or start the queue's nodes", exchange)
	case code == codeUnknownFormat:
		return "a newer release or another program has delayed the message; run the newer release"
	}
	return fmt.Sprintf("exchange %q, or a subscription's queue behind it, is not in place; mend what the status names", exchange)
}
