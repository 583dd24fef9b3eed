// Package deadletter lists, shows, replays and purges a subscription's dead
// letters, for the commands and the admin API alike. It keeps no state, and holds
// one page of bodies at a time.
package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// Broker is what this package needs from a message broker.
type Broker interface {
	Publish(ctx context.Context, batch ...*wire.Message) []error
	Browse(queue string) (broker.Browser, error)
}

// Queue is one subscription's dead letters.
type Queue struct {
	Broker       Broker
	Routes       *model.Routes
	Subscription *model.Subscription
}

// Progress says how far an operation has come.
type Progress struct {
	Total   int `json:"total"`   // in the queue at the start
	Scanned int `json:"scanned"` // read so far
	Done    int `json:"done"`    // selected, and dealt with
	// Undated were passed over only because they have no time to compare with Since.
	Undated int `json:"undated,omitempty"`
}

// List calls each for the selected letters, and leaves them all in the queue. It returns
// [Progress.Undated].
func (q Queue) List(ctx context.Context, selection Selection, each func(Letter) error) (undated int, err error) {
	for p, err := range (walk{Queue: q, selection: selection}).pages(ctx) {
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
	Headers map[string]string `json:"headers"`
	// After decrypting, one of these is set, unless the body is empty.
	Body        string `json:"body,omitempty"`
	BodyBase64  []byte `json:"body_base64,omitempty"` // where it is not UTF-8
	Undecodable string `json:"undecodable,omitempty"` // the error code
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
	detail := Detail{Letter: e.Letter, Headers: map[string]string{}}
	for name, value := range e.Headers {
		detail.Headers[name] = cmp.Or(e.Headers.Get(name), fmt.Sprint(value)) // Get does not format tables and arrays
	}
	if decrypt {
		q.decrypt(&e.Message, &detail)
	}
	return detail, nil
}

func (q Queue) decrypt(m *wire.Message, detail *Detail) {
	switch body, err := bridge.Decrypt(q.Routes, q.Subscription, m); {
	case err != nil:
		detail.Undecodable = err.Error()
	case utf8.Valid(body):
		detail.Body = string(body)
	default:
		detail.BodyBase64 = body
	}
}
