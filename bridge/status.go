package bridge

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/status"
)

// CanPublish returns why this replica should get no publishes, or nil. A replica that can
// spool needs no broker. At the start, it waits for the first attempt at each subscription.
func (b *Bridge) CanPublish() error {
	err := b.broker.Ready()
	if err != nil && !b.publisher.CanSpool() {
		return err
	}
	return b.subscriptions.CheckStarted()
}

// FailFirstAttempts is for a broker that is away before [Bridge.Deliver] has begun. It lets
// [Bridge.CanPublish] go on as if each subscription had tried to consume.
func (b *Bridge) FailFirstAttempts() { b.subscriptions.FailFirstAttempts() }

// Ready returns why some message cannot flow, in either direction, or nil. A failing webhook is no such reason.
func (b *Bridge) Ready() error {
	return cmp.Or(b.broker.Ready(), b.subscriptions.CheckStarted(), errors.Join(b.broker.Problems().Exchanges, b.checkDelays(), b.subscriptions.CheckWorking()))
}

func (b *Bridge) checkDelays() error {
	if err := b.publisher.ReleaseProblem(); err != nil {
		return fmt.Errorf("delayed messages: %w", err)
	}
	return nil
}

// Report says what the bridge knows: nothing of the broker or its queues.
func (b *Bridge) Report() status.Report {
	b.mu.RLock()
	report := status.BlankReport(b.routes)
	b.subscriptions.Fill(&report)
	b.mu.RUnlock()
	b.counters.Fill(&report)
	report.Outbox = b.publisher.OutboxStatus()
	if broken, ok := errors.AsType[*broker.Problem](b.publisher.ReleaseProblem()); ok && report.Delayed != nil {
		report.Delayed.Broken = &status.Problem{Reason: broken.Reason, Remedy: broken.Remedy}
	}
	for i, retained := range report.Retained {
		if otherAge := b.broker.Problems().Ages[retained.Stream]; otherAge != nil {
			report.Retained[i].Note = otherAge.Error()
		}
	}
	if err := b.Ready(); err != nil {
		report.NotReady = err.Error()
	}
	return report
}
