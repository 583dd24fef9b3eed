package deadletter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/wire"
)

// ErrNoTiers refuses to look for retries that do not wait on the broker.
var ErrNoTiers = errors.New("the subscription has no retry tiers, since its policy retries in process or not at all")

// ListRetries calls each for the selected messages that wait in a retry tier, and leaves them there.
// It returns [Progress.Undated]. None can come due while its tier is read, so each must be quick.
func (q Queue) ListRetries(ctx context.Context, selection Selection, each func(Letter) error) (undated int, err error) {
	progress, err := q.inTiers(selection, func(tier string, selection Selection, _ Progress) (progress Progress, err error) {
		progress.Undated, err = walk{Queue: q, tier: tier, selection: selection}.list(ctx, func(l Letter) error {
			progress.Done++
			return each(l)
		})
		return progress, err
	})
	return progress.Undated, err
}

// RetryNow moves the selected messages from the retry tiers to the back of their subscription's
// queue. They keep their count of attempts.
func (q Queue) RetryNow(ctx context.Context, change Change) (Progress, error) {
	if err := change.check(); err != nil {
		return Progress{}, err
	}
	if change.Body != nil {
		return Progress{}, ErrNotOne
	}
	main := q.Subscription.Topology.Main()
	progress, err := q.inTiers(change.Selection, func(tier string, selection Selection, before Progress) (Progress, error) {
		inTier := change
		inTier.Selection, inTier.Report = selection, func(p Progress) { change.report(before.plus(p)) }
		return q.send(ctx, inTier, walk{tier: tier}, event.Hastened, func(e entry) (*wire.Message, error) {
			return e.HastenedCopy(main.Exchange, e.Attempts), nil
		})
	})
	if errors.Is(err, broker.ErrForbidden) {
		err = fmt.Errorf("%w; give it the write permission on %s", err, main.Exchange)
	}
	return progress, err
}

// inTiers visits the last tier first, and leaves out later failures, so that it meets no message twice.
func (q Queue) inTiers(selection Selection, visit func(tier string, selection Selection, before Progress) (Progress, error)) (total Progress, err error) {
	queues, limit := q.Subscription.Topology, selection.Limit
	if len(queues.Tiers) == 0 {
		return total, ErrNoTiers
	}
	if now := time.Now(); selection.Until.IsZero() || selection.Until.After(now) {
		selection.Until = now
	}
	exists := false
	for i := range slices.Backward(queues.Tiers) {
		for _, tier := range []string{queues.Tier(i).Name, queues.ExactTier(i).Name} {
			if limit > 0 && total.Done == limit {
				return total, nil
			}
			selection.Limit = max(limit-total.Done, 0)
			progress, err := visit(tier, selection, total)
			total = total.plus(progress)
			if errors.Is(err, broker.ErrNoQueue) { // a tier has one of the two names
				continue
			}
			if err != nil {
				return total, err
			}
			exists = true
		}
	}
	if !exists {
		return total, fmt.Errorf("queue %q does not exist; check the routes file and its broker.url", queues.Tier(0).Name)
	}
	return total, nil
}

func (p Progress) plus(more Progress) Progress {
	return Progress{p.Total + more.Total, p.Scanned + more.Scanned, p.Done + more.Done, p.Undated + more.Undated}
}
