package amqp

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker/topology"
)

// otherQueue is what has been found out about a main queue that exists with other arguments.
type otherQueue struct {
	mismatch string // the rest holds for as long as this is the same
	// madeAs is the queue as a routes file with other settings made it, or nil if none did.
	// Messages can wait safely in such a queue until the file matches again.
	madeAs *topology.Queue
}

// findSettings looks for the settings under which a routes file could have made a queue.
//
// It finds out by declaring, so it would make the wrong queue if an operator had just deleted this one.
func (d *declarer) findSettings(q topology.Queue, mismatch *mismatchError) (*topology.Queue, error) {
	extras := []map[string]any{q.Extra}
	if q.Extra != nil {
		extras = append(extras, nil)
	}
	if number, err := strconv.ParseInt(mismatch.current, 10, 64); err == nil && mismatch.argument != "x-delivery-limit" {
		asItIs := map[string]any{}
		maps.Copy(asItIs, q.Extra)
		asItIs[mismatch.argument] = number
		extras = append(extras, asItIs)
	}
	for _, q.Extra = range extras {
		for _, q.Type = range []topology.QueueType{topology.Quorum, topology.Classic} {
			for _, q.SingleActive = range []bool{false, true} {
				switch err := d.queue(q); {
				case err == nil:
					return &q, nil
				case refusalIn(err).Code != amqp091.PreconditionFailed:
					return nil, err
				}
			}
		}
	}
	return nil, nil
}

// mainRemedy says how to go on with a main queue that exists with other arguments.
func mainRemedy(sub topology.Subscription, mismatch *mismatchError, madeAs *topology.Queue) string {
	switch {
	case madeAs != nil:
		return fmt.Sprintf(`either keep the queue and %s, or replace it by the steps that "gateway plan" prints`, strings.Join(editsToMatch(sub.Main(), *madeAs), ", and "))
	case mismatch.current == "stream":
		return anotherName(sub) + ", since the gateway cannot read a stream"
	case sub.External != nil || sub.Broadcast:
		return anotherName(sub)
	}
	return makeExternal + ", if the gateway should only read the queue; otherwise " + anotherName(sub)
}

const makeExternal = "set queue.external: true, without bind and queue.arguments"

// anotherName is how a subscription gets a fresh set of queues.
func anotherName(sub topology.Subscription) string {
	if sub.External != nil {
		return "give the subscription another name"
	}
	return "give the subscription another queue.name"
}

// editsToMatch lists what makes the routes file ask for the queue that exists.
func editsToMatch(wanted, exists topology.Queue) (edits []string) {
	if exists.Type != wanted.Type {
		edits = append(edits, "set queue.type: "+string(exists.Type))
	}
	if exists.SingleActive && !wanted.SingleActive {
		edits = append(edits, "set queue.single_active: true")
	}
	if !exists.SingleActive && wanted.SingleActive {
		edits = append(edits, "remove order_by and queue.single_active")
	}
	if exists.Extra == nil && wanted.Extra != nil {
		edits = append(edits, "remove queue.arguments")
	}
	for name, value := range exists.Extra {
		if wanted.Extra[name] != value {
			edits = append(edits, fmt.Sprintf("set queue.arguments.%s: %v", name, value))
		}
	}
	return edits
}

// exchangeRemedy says how to go on with an exchange of the plan that exists with other settings.
func exchangeRemedy(e topology.Exchange) string {
	if e.ForFaults {
		return "give broker.fault_exchange another name"
	}
	return "set external: true and its exchange_type on its messages, without alternate_exchange, to use the exchange as it is; otherwise give them another exchange"
}
