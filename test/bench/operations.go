package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hopgate/hopgate/test/testkit"
)

// listAndReplay measures "dlq list" as the way in, and "dlq replay" as the way out.
func listAndReplay(t *trial) error {
	g := gateway{message: "exchange_type: fanout"}
	if err := g.declare(t); err != nil {
		return err
	}
	err := t.under("QUEUE="+t.queue+"-0.dlx").with(g, "", func(int) error { return t.flood() })
	if err := errors.Join(err, g.write(t, unusedWebhook)); err != nil {
		return err
	}
	list, listErr := t.runCommand("dlq", "list", "s0")
	replay, replayErr := t.runCommand("dlq", "replay", "s0", "--all")
	t.record(in, list)
	t.record(out, replay)
	return errors.Join(listErr, replayErr)
}

// under returns the trial with one variable changed.
func (t trial) under(variable string) *trial {
	t.env = append(slices.Clip(t.env), variable)
	return &t
}

// fillAndDrain measures spooling without a broker as the way in, and relaying as the way out.
func fillAndDrain(t *trial) error {
	g := gateway{top: outboxFile, message: "outbox: true", subscription: "paused: true"}
	if err := g.declare(t); err != nil {
		return err
	}
	cutOff := t.under("GATEWAY_BROKER_URL=amqp://" + testkit.Loopback(testkit.FreePort()))
	if err := cutOff.with(g, unusedWebhook, func(pid int) error { return t.measure(in, pid, t.flood) }); err != nil {
		return err
	}
	return t.with(g, unusedWebhook, func(pid int) error {
		return t.measure(out, pid, func() error { return poll(t.outboxIsEmpty) })
	})
}

func (t *trial) outboxIsEmpty() bool {
	time.Sleep(40 * time.Millisecond)     // a scrape is work for the gateway
	series, _ := testkit.Metrics(t.admin) // without them, the answer is no
	waiting, found := series["hopgate_outbox_messages"]
	return found && waiting == 0
}

// outage publishes while every webhook is down. Another process then starts on that backlog,
// and empties it once the webhooks are back.
func outage(t *trial) error {
	g := gateway{concurrency: 16, message: fmt.Sprintf("max_size: %dMiB", t.size>>20)}
	hook, err := newSink(t.messages, func([]byte) {})
	if err := errors.Join(err, g.declare(t)); err != nil {
		return err
	}
	defer hook.close()
	hook.down.Store(true)
	hook.open()
	if err := t.with(g, hook.url, func(pid int) error { return t.measure(in, pid, t.flood) }); err != nil {
		return err
	}
	return t.with(g, hook.url, func(pid int) error {
		time.Sleep(time.Minute)
		hook.down.Store(false)
		return t.measure(out, pid, hook.await)
	})
}

// manySubscriptions spreads the messages over them all, and then measures a
// gateway with nothing to do, and how soon it serves a message that is added to its file.
func manySubscriptions(t *trial) error {
	few := gateway{concurrency: 2, subscription: "prefetch: 2"} // or most would be prefetched before the clock starts
	if err := throughput(few)(t); err != nil {
		return err
	}
	return t.with(gateway{}, unusedWebhook, func(pid int) error {
		const idle = time.Minute
		before, _, beforeErr := usage(pid)
		time.Sleep(idle)
		after, _, afterErr := usage(pid)
		t.figures[idleCPU] = 100 * (after - before).Seconds() / idle.Seconds()

		oneMore := gateway{added: "  added: {encryption: orders}\n"}
		if err := errors.Join(beforeErr, afterErr, oneMore.write(t, unusedWebhook)); err != nil {
			return err
		}
		saved := time.Now()
		err := poll(func() bool {
			response, err := http.Post(fmt.Sprintf("http://%s/publish/added", t.address), "", strings.NewReader("{}"))
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusAccepted
		})
		t.figures[reload] = time.Since(saved).Seconds() * 1e3
		return err
	})
}
