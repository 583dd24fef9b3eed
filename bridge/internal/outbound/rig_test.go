package outbound

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/webhook"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

// fakeQueue is a broker with one queue, and that queue's consumer.
type fakeQueue struct {
	broker.Broker
	broker.Consumer
	mu          sync.Mutex
	ready       []broker.Delivery
	unacked     map[uint64]heldDelivery
	room        chan struct{} // holds a token for each unacknowledged delivery
	longestHold time.Duration
	handBacks   int
	dead        []wire.Failure
}

type heldDelivery struct {
	broker.Delivery
	since time.Time
}

func (q *fakeQueue) Consume(_ topology.Queue, prefetch int) (broker.Consumer, error) {
	q.unacked, q.room = map[uint64]heldDelivery{}, make(chan struct{}, prefetch)
	return q, nil
}

func (q *fakeQueue) Next(ctx context.Context) (broker.Delivery, error) {
	if len(q.ready) > 0 && ctx.Err() == nil {
		select {
		case q.room <- struct{}{}:
			q.mu.Lock()
			defer q.mu.Unlock()
			next := q.ready[0]
			q.ready, q.unacked[next.Tag] = q.ready[1:], heldDelivery{next, time.Now()}
			next.Headers = wire.Headers{}
			return next, nil
		case <-ctx.Done():
		}
	}
	<-ctx.Done()
	return broker.Delivery{}, ctx.Err()
}

func (q *fakeQueue) Ack(tag uint64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.longestHold = max(q.longestHold, time.Since(q.unacked[tag].since))
	delete(q.unacked, tag)
	<-q.room
	return nil
}

func (q *fakeQueue) Standby() bool { return false }
func (q *fakeQueue) Discard()      {}

func (q *fakeQueue) Close() {
	for _, tag := range slices.Backward(slices.Sorted(maps.Keys(q.unacked))) {
		q.ready = slices.Insert(q.ready, 0, q.unacked[tag].Delivery)
		q.handBacks++
		_ = q.Ack(tag)
	}
}

func (q *fakeQueue) Publish(_ context.Context, batch ...*wire.Message) []error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if failure := batch[0].Failure(); failure.Cause != "" {
		q.dead = append(q.dead, failure)
	}
	return []error{nil}
}

// hookCall is one call as the webhook saw it.
type hookCall struct {
	name, id string // a batch's name is those of its members, joined with "+"
	attempt  int
	at       time.Duration // since the start
	fresh    bool
}

// scenario is a subscription, its backlog and its webhook's behaviour.
type scenario struct {
	settings, policy string
	backlog          string // names such as "a1 a2 b1", where the letter is body.key
	withoutIDs       bool
	latency          time.Duration
	answer           func(hookCall) policies.Outcome
}

// rig plays a scenario's webhook, and records what happens.
type rig struct {
	scenario
	queue fakeQueue
	start time.Time
	mu    sync.Mutex
	calls []hookCall
}

func (r *rig) Close() {}

var nameInBody = regexp.MustCompile(`"name":"(\w+)"`)

func (r *rig) Call(ctx context.Context, request webhook.Request) webhook.Response {
	var names []string
	for _, match := range nameInBody.FindAllSubmatch(request.Body, -1) {
		names = append(names, string(match[1]))
	}
	c := hookCall{strings.Join(names, "+"), request.ID, request.Attempt, time.Since(r.start), request.Fresh}
	r.mu.Lock()
	r.calls = append(r.calls, c)
	r.mu.Unlock()
	_ = backoff.Sleep(ctx, r.latency)
	return webhook.Response{Outcome: r.answer(c)}
}

// play runs for a day of a synctest bubble's time, and checks what must hold
// after any scenario. The policy is the default, in process and without jitter.
func (s scenario) play(t *testing.T) *rig {
	t.Helper()
	routes, err := config.Parse(t.TempDir()+"/routes.yaml", `
broker: {url: "memory://"}
messages: {order: {encryption: plaintext, encryption_reason: public}}
policies: {own: {retry: in_process, jitter: 0, `+s.policy+`}}
subscriptions: {hook: {messages: order, url: "http://hooks.invalid", policy: own, `+s.settings+`}}`, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{scenario: s, start: time.Now()}
	for i, name := range strings.Fields(s.backlog) {
		m := wire.Message{ID: name, Timestamp: r.start, Body: fmt.Appendf(nil, `{"name":%q,"key":%q}`, name, name[:1])}
		if s.withoutIDs {
			m.ID = ""
		}
		r.queue.ready = append(r.queue.ready, broker.Delivery{Message: m, Tag: uint64(i)})
	}
	set := newQuietSet(routes, &r.queue)
	sub := set.current()["hook"]
	sub.endpoint.client = r
	ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
	defer cancel()
	set.Run(ctx)

	if left := len(r.queue.ready); left > 0 {
		t.Errorf("%d messages were never settled", left)
	}
	if r.queue.longestHold >= 30*time.Minute {
		t.Errorf("a delivery was held for %s, into the broker's consumer timeout", r.queue.longestHold)
	}
	if sub.keyQueues.Len()+sub.batchQueues.Len() > 0 || sub.state.memory.total.Load() != 0 || len(sub.state.handedBack.byIdentity) > 0 {
		t.Errorf("still kept: the queues of %d keys and the progress %v", sub.keyQueues.Len(), sub.state.handedBack.byIdentity)
	}
	return r
}

func newQuietSet(routes *model.Routes, queue *fakeQueue) *Set {
	return NewSet(routes, Parts{
		Service: routes.Service, Drain: routes.Server.Drain, MaxHold: routes.Server.MaxHold, Memory: routes.Server.Memory, Dedup: routes.Dedup,
		Broker: queue, Emit: event.Broadcast(), Log: slog.New(slog.DiscardHandler),
	})
}

// seconds lists when the calls began.
func (r *rig) seconds() (list []int) {
	for _, c := range r.calls {
		list = append(list, int(c.at.Round(time.Second)/time.Second))
	}
	return list
}

// story lists one key's calls as "name#attempt", with a run of the same given once.
func (r *rig) story(key string) string {
	var list []string
	for _, c := range r.calls {
		if strings.HasPrefix(c.name, key) {
			list = append(list, fmt.Sprintf("%s#%d", c.name, c.attempt))
		}
	}
	return strings.Join(slices.Compact(list), " ")
}

func always(status int) func(hookCall) policies.Outcome {
	return func(hookCall) policies.Outcome { return policies.Outcome{Status: status} }
}

// downFor answers 503, with any Retry-After, until the outage is over.
func downFor(outage, retryAfter time.Duration) func(hookCall) policies.Outcome {
	return func(c hookCall) policies.Outcome {
		if c.at < outage {
			return policies.Outcome{Status: 503, RetryAfter: retryAfter}
		}
		return policies.Outcome{Status: 200}
	}
}

// failing answers one message with a status, and takes all others.
func failing(name string, status int) func(hookCall) policies.Outcome {
	return func(c hookCall) policies.Outcome {
		if c.name == name {
			return policies.Outcome{Status: status}
		}
		return policies.Outcome{Status: 200}
	}
}
