package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// act is something that a serving replica does all the time.
type act string

func publish(kind string) act          { return act("accepted a new " + kind) }
func refusal(kind string) act          { return act("refused a new " + kind) }
func delivery(subscription string) act { return act("called " + subscription) }

// mark is a moment, and the lowest number of the messages that count from then on.
type mark struct {
	at time.Time
	n  int
}

func (w *world) markNewMessages() mark {
	sent, _ := w.ledger.size()
	return mark{time.Now(), sent}
}

// traffic is what the publishers and the receiver last saw of each replica.
type traffic struct {
	mu     sync.Mutex
	latest map[[2]string]mark // by replica and act: its last time, and its highest number
}

func (t *traffic) note(replica string, a act, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest == nil {
		t.latest = map[[2]string]mark{}
	}
	key := [2]string{replica, string(a)}
	t.latest[key] = mark{time.Now(), max(n, t.latest[key].n)}
}

// seen fails unless the replica has done all these since the mark.
func (t *traffic) seen(since mark, replica string, acts ...act) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range acts {
		if latest := t.latest[[2]string{replica, string(a)}]; latest.at.Before(since.at) || latest.n < since.n {
			return fmt.Errorf("%s has not %s", replica, a)
		}
	}
	return nil
}

// flowing fails unless the replica has accepted each kind of message, and delivered for each
// subscription. The ordered ones are left out: only the broker can give up on their last consumer.
func (w *world) flowing(since mark, r *replica) error {
	return w.traffic.seen(since, r.name, w.actsOf(r, kinds)...)
}

// flowingWithoutStream leaves out the retained message.
func (w *world) flowingWithoutStream(since mark, r *replica) error {
	others := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return kind == retainedKind })
	return w.traffic.seen(since, r.name, w.actsOf(r, others)...)
}

// refusingRetained fails unless the replica answers the retained message with 503, and says why.
func (w *world) refusingRetained(since mark, r *replica) error {
	return errors.Join(w.traffic.seen(since, r.name, refusal(retainedKind)), r.blames(retainedStream))
}

func (w *world) actsOf(r *replica, kinds []string) (acts []act) {
	for _, kind := range kinds {
		acts = append(acts, publish(kind))
		for _, queue := range subscribers[kind] {
			lacksIt := w.runsRelease(r) && slices.Contains(unreleased, queue)
			if !lacksIt && !slices.Contains(ordered, queue) {
				acts = append(acts, delivery(queue))
			}
		}
	}
	return acts
}

func (w *world) orderedFlowing(since mark) error {
	for _, queue := range ordered {
		hasCalled := func(r *replica) bool { return w.traffic.seen(since, r.name, delivery(queue)) == nil }
		if !slices.ContainsFunc(w.replicas, hasCalled) {
			return fmt.Errorf("no replica has called %s", queue)
		}
	}
	return nil
}

// everyReplica makes one check of a check for each replica.
func (w *world) everyReplica(check func(*replica) error) func() error {
	return func() error {
		var all sync.WaitGroup
		errs := make([]error, len(w.replicas))
		for i, r := range w.replicas {
			all.Go(func() { errs[i] = check(r) })
		}
		all.Wait()
		return errors.Join(errs...)
	}
}

// awaitService waits until messages flow through both gateways, and both say that all is well.
func (w *world) awaitService(limit time.Duration) (took time.Duration, err error) {
	since := mark{at: time.Now()}
	err = await(limit, w.everyReplica(func(r *replica) error {
		if err := r.healthy(); err != nil {
			return err
		}
		return w.flowing(since, r)
	}))
	return time.Since(since.at), err
}

// awaitWhole waits until nothing is left of a round that could spoil the next one's measures.
func (w *world) awaitWhole(since mark) error {
	return await(patience, func() error {
		if err := errors.Join(w.cluster.Whole(consumed...), w.restartCrashedNodes(), w.orderedFlowing(since)); err != nil {
			return err
		}
		return w.visit(func(ch *amqp091.Channel) error {
			return errors.Join(checkRepaired(ch), w.checkConsumers(ch), w.checkUnreadableGone(ch))
		})
	})
}
