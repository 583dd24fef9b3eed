package deadletter_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

var everything = deadletter.Change{Selection: deadletter.Selection{All: true}}

func TestReplayAndPurgeTakeOnlyWhatIsSelected(t *testing.T) {
	for name, c := range map[string]struct {
		selection   deadletter.Selection
		dryRun      bool
		done        int
		taken, left string
		err         error
	}{
		"all":                  {selection: deadletter.Selection{All: true}, done: 4, taken: "a b c d"},
		"a code":               {selection: deadletter.Selection{Code: "HTTP_500"}, done: 2, taken: "a d", left: "b c"},
		"a limit":              {selection: deadletter.Selection{Limit: 1}, done: 1, taken: "a", left: "b c d"},
		"a dry run":            {selection: deadletter.Selection{Code: "HTTP_500"}, dryRun: true, done: 2, left: "a b c d"},
		"no selection":         {left: "a b c d", err: deadletter.ErrNoSelection},
		"an empty list of ids": {selection: deadletter.Selection{IDs: []string{}, All: true}, left: "a b c d", err: deadletter.ErrNoSelection},
	} {
		run := func(t *testing.T, operation func(deadletter.Queue, context.Context, deadletter.Change) (deadletter.Progress, error), queued string) {
			r := newRig(t, fourLetters()...)
			progress, err := operation(r.Queue, t.Context(), deadletter.Change{Selection: c.selection, DryRun: c.dryRun})
			assert.Equal(t, "error", err, c.err)
			assert.Equal(t, "done", progress.Done, c.done)
			r.want(c.left, queued)
		}
		t.Run("replay/"+name, func(t *testing.T) { run(t, deadletter.Queue.Replay, c.taken) })
		t.Run("purge/"+name, func(t *testing.T) { run(t, deadletter.Queue.Purge, "") })
	}
}

func TestAReplayStartsAfreshInItsOwnQueueAlone(t *testing.T) {
	r := newRig(t, letter("a", wire.RetriesExhausted, "HTTP_500", 8))
	_, err := r.Replay(t.Context(), everything)
	assert.NoError(t, err)
	replayed := r.messages("billing")[0]
	exchange, routingKey := replayed.Origin()
	assert.Equal(t, "origin", exchange+" "+routingKey, "orders order.eu")
	assert.Equal(t, "body", string(replayed.Body), "body of a")
	assert.Equal(t, "attempts", replayed.Attempts("billing"), 0)
	assert.Equal(t, "failure", replayed.Failure(), wire.Failure{})
	assert.Equal(t, "copies for another subscription", len(r.messages("archive")), 0)
}

func TestAFailedReplayLosesNothing(t *testing.T) {
	for publishErr, says := range map[error]string{
		bridge.ErrUnavailable: "unavailable",
		bridge.ErrRejected:    "refused",
		bridge.ErrUnconfirmed: "did not confirm",
		bridge.ErrUnroutable:  "queue billing does not exist",
	} {
		t.Run(says, func(t *testing.T) {
			r := newRig(t, fourLetters()...)
			errs := map[string]error{"b": publishErr, "d": publishErr}
			r.publishErr = func(m *wire.Message) error { return errs[m.ID] }
			progress, err := r.Replay(t.Context(), everything)
			if err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("error = %v", err)
			}
			assert.Equal(t, "done", progress.Done, 2)
			r.want("b d", "a c")

			clear(errs)
			_, err = r.Replay(t.Context(), everything)
			assert.NoError(t, err)
			r.want("", "a c b d")
		})
	}
}

func TestAReplayKeepsItsPaceAndCanBeInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fourLetters()...)
		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(1500*time.Millisecond, interrupt)
		progress, err := r.Replay(ctx, deadletter.Change{Selection: everything.Selection, Rate: 1})
		assert.Equal(t, "interrupted", errors.Is(err, context.Canceled), true)
		assert.Equal(t, "done", progress.Done, 2)
		r.want("d c", "a b") // c was in hand, and so was renewed
	})
}

func TestAReplayTakesEveryPageButNotWhatFailsAgain(t *testing.T) {
	const letters = 3000
	r := newRig(t)
	for i := range letters {
		r.add(letter(strconv.Itoa(i), wire.RetriesExhausted, "HTTP_500", 8))
	}
	copies := 0
	r.publishErr = func(m *wire.Message) error {
		copies++
		if copies > letters {
			return errors.New("the replay loops")
		}
		r.add(letter(m.ID, wire.RetriesExhausted, "HTTP_500", 9))
		return nil
	}
	var reported deadletter.Progress
	progress, err := r.Replay(t.Context(), deadletter.Change{Selection: everything.Selection, Report: func(p deadletter.Progress) { reported = p }})
	assert.NoError(t, err)
	assert.Equal(t, "progress", progress, deadletter.Progress{Total: letters, Scanned: letters, Done: letters})
	assert.Equal(t, "last report", reported, progress)
	assert.Equal(t, "queued", len(r.messages("billing")), letters)
	assert.Equal(t, "dead again", len(r.messages("billing.dlq")), letters)
}

func TestABroadcastSubscriptionCannotBeReplayed(t *testing.T) {
	r := newRig(t, &wire.Message{Exchange: "caches.dlx", ID: "a"})
	r.Subscription = r.Routes.Subscriptions["caches"]
	_, err := r.Replay(t.Context(), everything)
	assert.Equal(t, "error", err, deadletter.ErrBroadcast)
	assert.Equal(t, "letters left", len(r.list(deadletter.Selection{})), 1)
}
