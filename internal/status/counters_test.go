package status

import (
	"maps"
	"testing"

	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/wire"
)

// reportAfter returns the report on one message and one running subscription.
func reportAfter(t *testing.T, events ...event.Event) (Message, Subscription) {
	var counters Counters
	for _, e := range events {
		counters.Listen(t.Context(), e)
	}
	report := Report{Messages: []Message{{Name: "order"}}, Subscriptions: []Subscription{{Name: "hook", State: Running}}}
	counters.Fill(&report)
	return report.Messages[0], report.Subscriptions[0]
}

func TestEachEventIsCountedUnderItsOwnName(t *testing.T) {
	message, sub := reportAfter(t,
		event.PublishAttempt{Message: "order", Count: 3},
		event.Publish{Message: "order", Outcome: event.Unrouted, Returned: true},
		event.Publish{Message: "other", Outcome: event.Routed},
		event.Delivery{Subscription: "hook", Outcome: event.DeadLettered, Cause: wire.DecryptFailure},
		event.Delivery{Subscription: "other", Outcome: event.Delivered},
		event.Redelivery{Subscription: "hook"},
		event.EndpointDown{Subscription: "hook"},
		event.RepublishFailure{Subscription: "hook"},
		event.AckFailure{Subscription: "hook"},
	)
	for _, c := range []struct{ got, want Counts }{
		{message.Counts, Counts{"attempts": 3, "unrouted": 1, "returns": 1}},
		{sub.Counts, Counts{"dead_lettered": 1, "DECRYPT_FAILURE": 1, "redeliveries": 1, "pauses": 1, "republish_failures": 1, "ack_failures": 1}},
	} {
		maps.DeleteFunc(c.got, func(_ Count, n int64) bool { return n == 0 })
		if !maps.Equal(c.got, c.want) {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
}

func TestSubscriptionIsFailingUntilADelivery(t *testing.T) {
	outcome := func(outcome event.Outcome, code string) event.Event {
		return event.Delivery{Subscription: "hook", Outcome: outcome, Code: code}
	}
	retried := outcome(event.Retried, "HTTP_500")
	for name, c := range map[string]struct {
		events []event.Event
		state  State
		code   string
	}{
		"a retry":                {[]event.Event{retried}, Failing, "HTTP_500"},
		"then a delivery":        {[]event.Event{retried, outcome(event.Delivered, "")}, Running, "HTTP_500"},
		"then a filtered one":    {[]event.Event{retried, outcome(event.Filtered, "")}, Failing, "HTTP_500"},
		"then a call in outage":  {[]event.Event{retried, event.Delivery{Outcome: event.Excused, Subscription: "hook", Code: "DNS"}}, Failing, "DNS"},
		"a refused request only": {[]event.Event{outcome(event.Refused, "FILTER")}, Failing, "FILTER"},
	} {
		_, sub := reportAfter(t, c.events...)
		if sub.State != c.state || sub.Failure.Code != c.code {
			t.Errorf("%s: got %s with %s, want %s with %s", name, sub.State, sub.Failure.Code, c.state, c.code)
		}
	}
}
