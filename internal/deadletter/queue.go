// Package deadletter lists, shows, replays and purges a subscription's dead
// letters, and lists and hastens its retries, for the commands and the admin API alike.
// It keeps no state, and holds one page of bodies at a time.
package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/wire"
)

// Broker is what this package needs from a message broker.
type Broker interface {
	Publish(ctx context.Context, batch ...*wire.Message) []error
	Browse(queue string) (broker.Browser, error)
}

// Queue is one subscription's dead letters and retries.
type Queue struct {
	Broker       Broker
	Routes       *model.Routes
	Subscription *model.Subscription
	// Emit is told of each change. It may be nil.
	Emit event.Listener
}

// Progress says how far an operation has come.
type Progress struct {
	Total   int `json:"total"`   // in the queue at the start
	Scanned int `json:"scanned"` // read so far
	Done    int `json:"done"`    // selected, and dealt with
	// Undated were passed over only because they have no time to compare with Since.
	Undated int `json:"undated,omitempty"`
}

// Lister is [Queue.List] or [Queue.ListRetries].
type Lister func(Queue, context.Context, Selection, func(Letter) error) (undated int, err error)

// List calls each for the selected letters, and leaves them all in the queue. It returns
// [Progress.Undated].
func (q Queue) List(ctx context.Context, selection Selection, each func(Letter) error) (undated int, err error) {
	return walk{Queue: q, selection: selection}.list(ctx, each)
}

func (w walk) list(ctx context.Context, each func(Letter) error) (undated int, err error) {
	for p, err := range w.pages(ctx) {
		undated = p.undated
		for _, e := range p.entries {
			if err := each(e.Letter); err != nil {
				return undated, err
			}
		}
		if err != nil {
			return undated, err
		}
	}
	return undated, nil
}

// Detail is a dead letter with its headers and, if it was decrypted, its body.
type Detail struct {
	Letter
	Headers  map[string]string `json:"headers"`
	Response *status.Response  `json:"response,omitempty"`
	status.Plaintext
}

// ErrNotFound means that no dead letter fits the selection.
var ErrNotFound = errors.New("there is no such dead letter; it may have been replayed, or someone may be looking at it")

// Show describes the first selected letter and, if asked to, decrypts it.
func (q Queue) Show(ctx context.Context, selection Selection, decrypt bool) (Detail, error) {
	selection.Limit = 1
	var found []entry
	for p, err := range (walk{Queue: q, selection: selection}).pages(ctx) {
		if err != nil {
			return Detail{}, err
		}
		found = append(found, p.entries...)
	}
	if len(found) == 0 {
		return Detail{}, ErrNotFound
	}
	e := found[0]
	detail := Detail{Letter: e.Letter, Headers: map[string]string{}, Response: status.ShowResponse(q.Routes, e.Headers.Get(wire.HeaderResponse), decrypt)}
	for name, value := range e.Headers {
		detail.Headers[name] = cmp.Or(e.Headers.Get(name), fmt.Sprint(value)) // Get does not format tables and arrays
	}
	delete(detail.Headers, wire.HeaderResponse)
	if decrypt {
		detail.Plaintext = status.PlaintextOf(bridge.Decrypt(q.Routes, q.Subscription, &e.Message))
	}
	return detail, nil
}
