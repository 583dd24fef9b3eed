package inbound

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// scriptedBroker gives its errors in turn, and repeats the last.
type scriptedBroker struct {
	broker.Broker
	errs []error
	sent []string // each message's id and bytes
}

func (s *scriptedBroker) Publish(_ context.Context, batch ...*wire.Message) (errs []error) {
	for _, m := range batch {
		err := s.errs[min(len(s.sent), len(s.errs)-1)]
		if err != nil {
			err = fmt.Errorf("wrapped: %w", err)
		}
		errs, s.sent = append(errs, err), append(s.sent, m.ID+string(m.Body))
	}
	return errs
}

// scriptedPublisher has one encrypted message, "order", with the given extra settings.
func scriptedPublisher(t *testing.T, settings string, errs ...error) (*Publisher, *scriptedBroker) {
	routes, err := config.Parse(t.TempDir()+"/routes.yaml", `
broker: {url: "memory://"}
encryption: {orders: {keys: {k1: "${KEY}"}}}
messages: {order: {encryption: orders, `+settings+`}}`, config.Options{StandIns: true})
	if err != nil {
		t.Fatal(err)
	}
	script := &scriptedBroker{errs: errs}
	return New(routes, Parts{Broker: script, Emit: event.Broadcast()}), script
}

func TestPublishAttempts(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		settings string
		errs     []error
		code     problem.Code
		attempts int
		took     time.Duration // 200 ms, doubling
	}{
		"confirmed at once":           {"", []error{nil}, "", 1, 0},
		"a confirm ends the doubt":    {"", []error{broker.ErrUnconfirmed, broker.ErrUnavailable, broker.ErrOverloaded, nil}, "", 4, 1400 * ms},
		"never available":             {"", []error{broker.ErrUnavailable}, problem.BrokerUnavailable, 5, 3000 * ms},
		"the last word counts":        {"", []error{broker.ErrUnavailable, broker.ErrOverloaded}, problem.Overloaded, 5, 3000 * ms},
		"doubt outlasts an outage":    {"", []error{broker.ErrUnavailable, broker.ErrUnconfirmed, broker.ErrUnavailable}, problem.OutcomeUnknown, 5, 3000 * ms},
		"doubt outlasts a rejection":  {"", []error{broker.ErrUnconfirmed, broker.ErrRejected}, problem.OutcomeUnknown, 2, 200 * ms},
		"a rejection is not retried":  {"", []error{broker.ErrRejected, nil}, problem.BrokerRejected, 1, 0},
		"an alarm is not retried":     {"", []error{broker.ErrBlocked, nil}, problem.BrokerBlocked, 1, 0},
		"a return is not retried":     {"mandatory: true", []error{broker.ErrUnroutable, nil}, problem.Unroutable, 1, 0},
		"the timeout cuts a wait off": {"timeout: 1s", []error{broker.ErrUnavailable}, problem.BrokerUnavailable, 3, 1000 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, script := scriptedPublisher(t, c.settings, c.errs...)
				hungUp, cancel := context.WithCancel(t.Context())
				cancel() // which must make no difference
				start := time.Now()
				receipts, err := p.Publish(hungUp, Post{Message: p.routes.Load().Messages["order"], Events: []payload.Item{{Body: []byte("{}")}}})
				if err != nil {
					t.Fatal(err)
				}
				id, code := receipts[0].ID, problem.Code("")
				if failure := receipts[0].Failure; failure != nil {
					id, code = failure.ID, failure.Code
				}
				if took := time.Since(start); code != c.code || len(script.sent) != c.attempts || took != c.took {
					t.Fatalf("got %q after %d attempts and %s; want %q, %d, %s", code, len(script.sent), took, c.code, c.attempts, c.took)
				}
				if mayArrive := code == "" || code == problem.OutcomeUnknown || code == problem.BrokerRejected; mayArrive != (id != "") || !strings.HasPrefix(script.sent[0], id) {
					t.Errorf("the caller got the id %q for %q", id, script.sent[0])
				}
				if versions := slices.Compact(script.sent); len(versions) != 1 {
					t.Errorf("the id or the bytes changed between attempts: %q", versions)
				}
			})
		})
	}
}

func TestSendRepeatsOnlyWhatMayYetSucceed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, script := scriptedPublisher(t, "",
			nil, broker.ErrUnconfirmed, broker.ErrRejected, broker.ErrUnavailable, // a, b, c, d
			broker.ErrBlocked, broker.ErrUnavailable, // b, d
			nil) // d
		got := p.sender.sendWithRetries(t.Context(), p.routes.Load().Messages["order"], []*wire.Message{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "d"}})
		if want := []error{nil, broker.ErrUnconfirmed, broker.ErrRejected, nil}; !slices.EqualFunc(got, want, errors.Is) {
			t.Errorf("got %v, want %v", got, want)
		}
		if sent := strings.Join(script.sent, ""); sent != "abcdbdd" {
			t.Errorf("sent %s, want abcdbdd", sent)
		}
	})
}
