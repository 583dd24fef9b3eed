package amqp

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

func upkeepOf(names ...model.Name) *upkeep {
	routes := &model.Routes{Subscriptions: map[model.Name]*model.Subscription{}}
	for _, name := range names {
		bindings := []topology.Binding{{Exchange: "orders"}}
		routes.Subscriptions[name] = &model.Subscription{Name: name, Topology: topology.Subscription{Queue: string(name), Bindings: bindings}}
	}
	return newUpkeep(routes, slog.New(slog.DiscardHandler))
}

func pass(u *upkeep, queue string) {
	k := u.keeperOf(queue)
	u.record(k, u.findingsOf(k), condition{checked: true, usable: true, bound: true})
}

func TestStartAwaitsEachCheckOnlyOnce(t *testing.T) {
	u := upkeepOf("a", "b")
	u.awaitChecks()
	pass(u, "a")
	u.noteDamage("a", "it was deleted")
	assert.Equal(t, "waits while b is unchecked", u.routing.Load().awaited != nil, true)
	pass(u, "b")
	assert.Equal(t, "waits while a is checked again", u.routing.Load().awaited != nil, false)
}

func TestUncheckedStreamHoldsBackOnlyItsExchange(t *testing.T) {
	u := upkeepOf()
	u.change(func() {
		u.plan.Exchanges, u.exchanges["orders"] = []topology.Exchange{{Name: "orders", Type: topology.Topic}}, nil
		u.keepers["kept"] = newStreamKeeper(&topology.Retention{Stream: "kept", Exchange: "orders", Keys: []string{"#"}}, condition{})
	})
	routing := u.routing.Load()
	assert.Equal(t, "the replica waits", routing.awaited != nil, false)
	assert.Equal(t, "an order is held", routing.hold(&wire.Message{Exchange: "orders"}) != nil, true)
	assert.Equal(t, "a tick is held", routing.hold(&wire.Message{Exchange: "ticks"}) != nil, false)
}

func TestExchangeThatIsInPlaceAgainHasItsBindingsChecked(t *testing.T) {
	u := upkeepOf("a")
	u.plan.Exchanges = []topology.Exchange{{Name: "orders"}}
	verdict := func(err error) { u.recordExchanges(u.plan.Exchanges, u.doubts, map[string]error{"orders": err}, nil) }
	verdict(errors.New("it has another type"))
	pass(u, "a")
	verdict(nil)
	assert.Equal(t, "bound once the exchange is right", u.keeperOf("a").bound, false)
	pass(u, "a")
	verdict(nil)
	assert.Equal(t, "bound while it stays right", u.keeperOf("a").bound, true)
}

// With topology: verify, a check finds a subscription bound even though its exchange is missing.
func TestExchangeThatStaysMissingCausesNoNewChecks(t *testing.T) {
	u := upkeepOf("a")
	pass(u, "a")
	u.noteMissingExchange("orders")
	assert.Equal(t, "checked after the first finding", u.keeperOf("a").checked, false)

	u.exchanges["orders"] = missing(exchangeNamed("orders"), &amqp091.Error{Code: amqp091.NotFound, Server: true, Recover: true}, applyTopology)
	pass(u, "a")
	u.noteMissingExchange("orders")
	assert.Equal(t, "checked after the second", u.keeperOf("a").checked, true)
}

func TestANewConnectionHoldsBackNoLadderThatWasWhole(t *testing.T) {
	u := upkeepOf("a")
	whole, unchecked := topology.DelayLadder("whole"), topology.DelayLadder("unchecked")
	u.change(func() {
		u.keepers[whole.End().Name], u.keepers[unchecked.End().Name] = newLadderKeeper(whole, condition{}), newLadderKeeper(unchecked, condition{})
	})
	pass(u, "a")
	pass(u, whole.End().Name)
	u.doubtAll()
	for exchange, held := range map[string]bool{"orders": true, whole.Rung(3).Exchange: false, unchecked.Rung(3).Exchange: true} {
		assert.Equal(t, exchange+" is held", u.routing.Load().hold(&wire.Message{Exchange: exchange}) != nil, held)
	}
	assert.Equal(t, "its check is due", len(u.keeperOf(whole.End().Name).wake), 1)
}
