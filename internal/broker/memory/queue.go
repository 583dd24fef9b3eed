package memory

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/wire"
)

type queue struct {
	consumers atomic.Int64

	mu      sync.Mutex
	limits  limits
	ready   []entry
	bytes   int64         // of the bodies in ready
	changed chan struct{} // closed and replaced when a consumer may be able to go on
}

// limits are those of a main queue's extra arguments. Each is 0 for none.
type limits struct {
	length, bytes, priority int64
	ttl                     time.Duration
	name                    string
	dead                    *queue // takes what has expired; nil for a queue without one
	main                    *queue // of a retry tier, in place of dead
}

type entry struct {
	wire.Message
	priority int64
	expires  time.Time // zero for never
}

func newQueue() *queue { return &queue{changed: make(chan struct{})} }

func (q *queue) configure(sub topology.Subscription, dead *queue) {
	number := func(argument string) int64 {
		value, _ := sub.Extra[argument].(int64)
		return value
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limits = limits{
		length: number(topology.ArgMaxLength), bytes: number(topology.ArgMaxBytes), priority: number(topology.ArgMaxPriority),
		ttl: time.Duration(number(topology.ArgDelay)) * time.Millisecond, name: sub.Queue, dead: dead,
	}
}

func (q *queue) configureTier(delay time.Duration, main *queue) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limits = limits{ttl: delay, main: main}
}

// offer adds a message, unless the queue is full.
func (q *queue) offer(m wire.Message) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.expire()
	if q.limits.length > 0 && int64(len(q.ready)) >= q.limits.length || q.limits.bytes > 0 && q.bytes >= q.limits.bytes {
		return broker.ErrRejected
	}
	q.insert(m)
	return nil
}

// push adds a message that must not be refused.
func (q *queue) push(m wire.Message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.insert(m)
}

// insert puts a message behind those of its priority or, in a tier, behind those that are due sooner. The caller holds mu.
func (q *queue) insert(m wire.Message) {
	e := entry{Message: m, priority: min(int64(m.Priority), q.limits.priority)}
	if ttl := min(cmp.Or(m.Expiration, q.limits.ttl), cmp.Or(q.limits.ttl, m.Expiration)); ttl > 0 {
		e.expires = time.Now().Add(ttl)
	}
	isTier := q.limits.main != nil
	if isTier { // which has no consumer to notice
		time.AfterFunc(time.Until(e.expires), func() { q.len() })
	}
	at := len(q.ready)
	for at > 0 && (q.ready[at-1].priority < e.priority || isTier && q.ready[at-1].expires.After(e.expires)) {
		at--
	}
	q.ready, q.bytes = slices.Insert(q.ready, at, e), q.bytes+int64(len(m.Body))
	q.wake()
}

// shift removes the first message. The caller holds mu.
func (q *queue) shift() entry {
	first := q.ready[0]
	q.ready[0], q.ready, q.bytes = entry{}, q.ready[1:], q.bytes-int64(len(first.Body))
	return first
}

// expire dead-letters the expired messages at the head, as RabbitMQ does. The caller holds mu.
func (q *queue) expire() {
	for len(q.ready) > 0 && !q.ready[0].expires.IsZero() && !time.Now().Before(q.ready[0].expires) {
		switch m := q.shift().Message; {
		case q.limits.main != nil:
			m.Expiration = 0
			q.limits.main.push(m)
		case q.limits.dead != nil:
			q.limits.dead.push(m.ExpiredCopy(q.limits.name, time.Now()))
		}
	}
}

func (q *queue) len() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.expire()
	return int64(len(q.ready))
}

// wake signals the waiting consumers. The caller holds mu.
func (q *queue) wake() {
	close(q.changed)
	q.changed = make(chan struct{})
}
