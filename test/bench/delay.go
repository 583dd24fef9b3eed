package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/hopgate/hopgate/internal/status"
)

const (
	// ownService keeps a trial's ladder and streams apart from those of the other trials.
	ownService = `service: "${QUEUE}"`
	longDelay  = 72 * time.Hour
)

var delaying = gateway{top: ownService, message: "max_delay: 30d", concurrency: defaultConcurrency}

// publishDelayed measures publishes with one delay. With 0 they are plain, on the same routes.
func publishDelayed(delay time.Duration) func(*trial) error {
	return func(t *trial) error {
		if delay > 0 {
			t.delayOf = func(int) time.Duration { return delay }
		}
		if err := delaying.declare(t); err != nil {
			return err
		}
		return t.with(delaying, "", func(pid int) error { return t.measure(in, pid, t.flood) })
	}
}

// timing is what lateness knows of one message.
type timing struct {
	delay                    time.Duration
	sent, deliverAt, arrived time.Time
}

// lateness delays one message by 30 days, and then the others by 1 s to 2 minutes.
func lateness(t *trial) error {
	const shortest, longest = time.Second, 2 * time.Minute
	random, timings, far := rand.New(rand.NewPCG(1, 1)), make([]timing, t.messages+1), t.messages
	for n := range timings {
		timings[n].delay = (shortest + time.Duration(random.Int64N(int64(longest-shortest)))).Round(time.Millisecond)
	}
	timings[far].delay = 30 * 24 * time.Hour
	t.delayOf = func(n int) time.Duration { return timings[n].delay }
	t.onDelayed = func(n int, sent, deliverAt time.Time) { timings[n].sent, timings[n].deliverAt = sent, deliverAt }
	hook, err := newSink(len(timings), func(body []byte) {
		if m := &timings[numberOf(body)]; m.arrived.IsZero() {
			m.arrived = time.Now()
		}
	})
	if err := errors.Join(err, delaying.declare(t)); err != nil {
		return err
	}
	hook.open()
	err = t.with(delaying, hook.url, func(int) error {
		first := make(chan int, 1)
		first <- far
		close(first)
		if err := errors.Join(t.send(first), t.trickle(func(int) {})); err != nil {
			return err
		}
		giveUp := time.Now().Add(longest + time.Minute)
		return poll(func() bool { return hook.left.Load() <= 1 || time.Now().After(giveUp) })
	})
	hook.close()
	if err != nil {
		return err
	}
	t.figures = judgeTimings(timings)
	if t.figures[early] > 0 || t.figures[arrivals] != float64(t.messages) {
		return fmt.Errorf("not all of %d messages arrived, or some came early: %s", t.messages, t.figures)
	}
	return nil
}

// judgeTimings counts lateness from when a message was sent, and so includes the time of its publish.
func judgeTimings(timings []timing) figures {
	var late []time.Duration
	f := figures{early: 0}
	for _, m := range timings {
		if m.arrived.IsZero() {
			continue
		}
		asked := m.sent.Add(m.delay)
		late = append(late, m.arrived.Sub(asked))
		if m.arrived.Before(asked) || m.arrived.Before(m.deliverAt) {
			f[early]++
		}
	}
	if f[arrivals] = float64(len(late)); len(late) > 0 {
		slices.Sort(late)
		f[p50], f[p99], f[worst] = late[len(late)/2].Seconds()*1e3, late[len(late)*99/100].Seconds()*1e3, late[len(late)-1].Seconds()*1e3
	}
	return f
}

// manyWaiting measures a replica at rest before and after it has published the messages, and then a fresh one beside them.
func manyWaiting(t *trial) error {
	t.delayOf = func(int) time.Duration { return longDelay }
	if err := delaying.declare(t); err != nil {
		return err
	}
	err := t.with(delaying, unusedWebhook, func(pid int) error {
		if err := t.measureAtRest(pid, 0, emptyMemory, emptyBrokerMemory); err != nil {
			return err
		}
		if err := t.measure(in, pid, t.flood); err != nil {
			return err
		}
		return t.measureAtRest(pid, t.messages, publisherMemory, brokerMemory)
	})
	if err != nil {
		return err
	}
	return t.with(delaying, unusedWebhook, func(pid int) error { return t.measureAtRest(pid, t.messages, freshMemory, brokerMemory) })
}

// measureAtRest reads the resident memory of a replica and of the broker. It fails unless status counts so many as waiting.
func (t *trial) measureAtRest(pid, want int, ofReplica, ofBroker figure) error {
	const rest = 20 * time.Second // past a round of the replica's checks
	time.Sleep(rest)
	count, err := t.countWaiting()
	if err != nil || count != int64(want) {
		return errors.Join(err, fmt.Errorf("status counts %d waiting messages, and not %d", count, want))
	}
	t.figures[waiting] = float64(count)
	answer, err := t.node.Eval("list_to_integer(os:getpid())")
	if err != nil {
		return err
	}
	brokerPID, err := strconv.Atoi(answer)
	replicaKiB, replicaErr := resident(pid)
	brokerKiB, brokerErr := resident(brokerPID)
	t.figures[ofReplica], t.figures[ofBroker] = float64(replicaKiB)/1024, float64(brokerKiB)/1024
	return errors.Join(err, replicaErr, brokerErr)
}

func (t *trial) countWaiting() (int64, error) {
	response, err := (&http.Client{Timeout: time.Minute}).Get("http://" + t.admin + "/api/status")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var report status.Report
	if err := json.NewDecoder(response.Body).Decode(&report); err != nil {
		return 0, err
	}
	if report.Delayed == nil || report.Delayed.Depth == nil {
		return 0, errors.New("status has no depth of the ladder")
	}
	return report.Delayed.Depth.Waiting, nil
}
