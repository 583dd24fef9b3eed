package provider

import (
	"bytes"
	"cmp"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// Sender is a provider with the settings of one message.
type Sender struct {
	*Provider
	Keys []Key
	// Tolerance is how far a signed time may be from the clock.
	Tolerance time.Duration
	// URL is where the provider posts, for one that signs it.
	URL url.URL
	// VerifyToken is what a subscription request must bring, or nil.
	VerifyToken *Key
}

// Scheme is one way in which a request proves where it is from.
type Scheme interface {
	// header names the header that holds the proof, or is "".
	header() string
	// verify fails with one of the refusals.
	verify(s *Sender, r *request, key Key, now time.Time) error
	// sign adds the proof. It reports false if the key cannot sign in this way.
	sign(s *Sender, r *Request, key Key, now time.Time) bool
}

// Notice is what a provider's request holds.
type Notice struct {
	// Items are the events to publish. A check of the endpoint has none.
	Items []payload.Item
	// Events describes each of the items.
	Events []Event
	// IsBatch says that the items are the elements of a JSON array.
	IsBatch bool
	// Answer, unless it is nil, goes back with a 200 in place of the receipts.
	Answer *Answer
}

// Event is what a provider says of one event.
type Event struct {
	// ID is the same when the provider retries. It may be "".
	ID string
	// Type is the last part of the routing key.
	Type string
	// JSON is the document that the event's fields are read from.
	JSON []byte
}

// Answer is a response that a provider expects.
type Answer struct {
	ContentType, Body string
	// probe marks the answer to a check of the endpoint, which is not published.
	probe bool
}

// Read verifies a request on its raw bytes, and only then reads its events. Its error is
// a [*problem.Error]. It leaves the request's headers as they are to be published: under
// their usual names, and without any that repeats a token in the URL.
func (s *Sender) Read(from Request, now time.Time) (Notice, error) {
	s.addUsualHeaders(from.Header)
	r := &request{Request: from}
	if s.isUnsignedHandshake != nil && s.isUnsignedHandshake(r) {
		return Notice{Answer: &Answer{ContentType: plainText}}, nil
	}
	if err := s.verify(r, now); err != nil {
		return Notice{}, err
	}
	return s.notice(r)
}

// Preview reads a request without checking it, as a dry run does.
func (s *Sender) Preview(from Request) (Notice, error) {
	s.addUsualHeaders(from.Header)
	return s.notice(&request{Request: from, key: s.Keys[0]})
}

// verify tries each key in each scheme, and reports the attempt that came closest.
func (s *Sender) verify(r *request, now time.Time) error {
	closest := len(refusals) - 1
	for _, proof := range s.schemes {
		for _, key := range s.Keys {
			err := proof.verify(s, r, key, now)
			if err == nil {
				r.key = key
				return nil
			}
			closest = min(closest, slices.Index(refusals, err))
		}
	}
	return refusals[closest]
}

func (s *Sender) notice(r *request) (n Notice, err error) {
	if s.answer != nil {
		if n.Answer, err = s.answer(r); err != nil || n.Answer != nil && n.Answer.probe {
			return n, err
		}
	}
	n.IsBatch = s.batches && bytes.HasPrefix(bytes.TrimSpace(r.Body), []byte("[")) && payload.Check(r.Body) == nil
	if !n.IsBatch {
		n.Items, n.Events = []payload.Item{{Body: r.Body}}, []Event{s.event(r, r.Header.Get(s.idHeader))}
		return n, nil
	}
	for item := range payload.Elements(r.Body) {
		element := &request{Request: Request{Header: r.Header, Body: item.Body}, key: r.key}
		n.Items, n.Events = append(n.Items, item), append(n.Events, s.event(element, ""))
	}
	return n, nil
}

func (s *Sender) event(r *request, idInHeader string) Event {
	id, eventType := s.describe(r)
	return Event{ID: cmp.Or(idInHeader, id), Type: cmp.Or(eventType, "unknown"), JSON: r.document()}
}

// ErrCannotSign is the error of a provider whose secret only verifies.
var ErrCannotSign = errors.New("the message's secret is a public key, which cannot sign")

// Sign makes a request look as if the provider had sent it, with the first key. A time that
// the provider puts in the body must be there already.
func (s *Sender) Sign(r *Request, now time.Time) error {
	s.addUsualHeaders(r.Header)
	if s.idHeader != "" && r.Header.Get(s.idHeader) == "" {
		r.Header.Set(s.idHeader, wire.NewID())
	}
	for _, proof := range s.schemes {
		signed := proof.sign(s, r, s.Keys[0], now)
		if signed {
			return nil
		}
	}
	return ErrCannotSign
}
