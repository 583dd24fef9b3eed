package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hopgate/hopgate/internal/retained"
)

var (
	retaining       = gateway{top: ownService, message: "retain: 1d", concurrency: defaultConcurrency}
	retainingPaused = gateway{top: ownService, message: retaining.message, concurrency: defaultConcurrency, subscription: "paused: true"}
)

// replayPaused measures "gateway replay" as the way out, to a subscription that is newer than the messages.
func replayPaused(t *trial) error {
	if err := t.retain(); err != nil {
		return err
	}
	return t.with(retainingPaused, unusedWebhook, func(int) error {
		c, _, err := t.replay("1h")
		t.record(out, c)
		return err
	})
}

// replayDelivering does the same while the subscription delivers, and also times it to the last delivery.
func replayDelivering(t *trial) error {
	hook, err := newSink(t.messages, func([]byte) {})
	if err := errors.Join(err, t.retain()); err != nil {
		return err
	}
	defer hook.close()
	hook.open()
	return t.with(retaining, hook.url, func(int) error {
		began := time.Now()
		c, _, err := t.replay("1h")
		if err != nil {
			return err
		}
		t.record(out, c)
		err = hook.await()
		t.figures[deliveredRate] = float64(t.messages) / time.Since(began).Seconds()
		return err
	})
}

// replayTail replays only the few messages that follow the backlog.
func replayTail(t *trial) error {
	if err := t.retain(); err != nil {
		return err
	}
	since := time.Now().Truncate(time.Second).Add(2 * time.Second) // a replay goes by whole seconds
	time.Sleep(time.Until(since))
	t.messages = 1000
	if err := t.retain(); err != nil {
		return err
	}
	return t.with(retainingPaused, unusedWebhook, func(int) error {
		c, progress, err := t.replay(since.Format(time.RFC3339))
		t.figures[replayTime], t.figures[outMemory] = c.elapsed.Seconds()*1e3, float64(c.peakKiB)/1024
		t.figures[total], t.figures[scanned] = float64(progress.Total), float64(progress.Scanned)
		return err
	})
}

// retain publishes the messages while no subscription exists, so that only the stream has them.
func (t *trial) retain() error {
	return t.with(retaining, "", func(int) error { return t.flood() })
}

// replay fails unless the command sends as many messages as the trial has.
func (t *trial) replay(since string) (c cost, progress retained.Progress, err error) {
	var output bytes.Buffer
	c, err = t.runCommandInto(&output, "replay", "s0", "--since", since, "--json")
	if err := errors.Join(err, json.Unmarshal(output.Bytes(), &progress)); err != nil || progress.Done != int64(t.messages) {
		return c, progress, errors.Join(err, fmt.Errorf("the replay is not of %d messages: %s", t.messages, &output))
	}
	return c, progress, nil
}
