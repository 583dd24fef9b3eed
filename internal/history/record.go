// Package history records what becomes of each message in a stream, and searches that stream.
//
// The history is best effort: it never delays a message, and it reports where it has lost records.
package history

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/status"
)

// Record is one step in a message's life. Any text in it may come from another program.
type Record struct {
	At            time.Time        `json:"at"`
	Event         event.Outcome    `json:"event"`
	ID            string           `json:"id"`
	Replica       string           `json:"replica"`
	Type          string           `json:"type,omitempty"`
	CorrelationID string           `json:"correlation_id,omitempty"`
	CausationID   string           `json:"causation_id,omitempty"`
	Client        string           `json:"client,omitempty"`
	Subscription  string           `json:"subscription,omitempty"`
	Attempt       int              `json:"attempt,omitempty"`
	Redelivered   bool             `json:"redelivered,omitempty"`
	Status        int              `json:"status,omitempty"`
	Code          string           `json:"code,omitempty"`
	Cause         string           `json:"cause,omitempty"`
	Detail        string           `json:"detail,omitempty"`
	Took          Milliseconds     `json:"took_ms,omitempty"`
	NextAt        time.Time        `json:"next_at,omitzero"`
	Response      *status.Response `json:"response,omitempty"`

	kept string // the response as it is stored
}

// Milliseconds is a duration as JSON has it.
type Milliseconds float64

func millisecondsOf(d time.Duration) Milliseconds { return Milliseconds(d.Microseconds()) / 1000 }

// recordOf reports false for an event that is not recorded.
func recordOf(e event.Event) (r Record, ok bool) {
	var subject event.Subject
	switch e := e.(type) {
	case event.Publish:
		subject, ok = e.Subject, e.Outcome != event.Invalid && e.Outcome != event.Failed
		// At is when the publish began, since a delivery can end before the confirm comes.
		r = Record{At: time.Now().Add(-e.Took), Event: e.Outcome, Client: string(e.Client), Took: millisecondsOf(e.Took), NextAt: e.DeliverAt}
	case event.Release:
		subject, ok = e.Subject, !e.Again
		r = Record{At: e.At, Event: e.Outcome, Code: e.Code, Detail: e.Detail}
	case event.Delivery:
		// An outage postpones each message again and again, which would push all else out of the stream.
		subject, ok = e.Subject, e.Outcome != event.HandedBack && (e.Outcome != event.Postponed || !e.WasCopied)
		r = deliveryRecord(&e)
	case event.Parked:
		subject, ok = event.Subject{ID: e.ID}, true
		r = Record{At: time.Now(), Event: event.SetAside}
	case event.Intervention:
		subject, ok = e.Subject, true
		r = Record{At: e.At, Event: e.Outcome, Subscription: string(e.Subscription)}
	}
	r.ID, r.Type, r.CorrelationID, r.CausationID = clip(subject.ID), clip(subject.Type), clip(subject.CorrelationID), clip(subject.CausationID)
	return r, ok
}

func deliveryRecord(e *event.Delivery) Record {
	r := Record{
		At: time.Now(), Event: e.Outcome, Subscription: string(e.Subscription), Attempt: e.Attempts, Redelivered: e.Redelivered,
		Code: e.Code, Cause: string(e.Cause), Detail: e.Detail,
	}
	if e.Outcome != event.Postponed { // whose call, if any, has been recorded as excused
		r.Status, r.Took, r.kept = e.Answer.Status, millisecondsOf(e.Answer.Took), e.Answer.Kept
	}
	if e.Wait > 0 {
		r.NextAt = r.At.Add(e.Wait)
	}
	return r
}

// maxName bounds what other programs put into headers.
const maxName = 255

func clip(text string) string {
	if len(text) > maxName {
		return strings.ToValidUTF8(text[:maxName], "")
	}
	return text
}

// texts lists the stored strings in their order. A search reads only the first three of most records.
func (r *Record) texts() [11]*string {
	return [...]*string{&r.ID, &r.CausationID, &r.CorrelationID, (*string)(&r.Event), &r.Type, &r.Client, &r.Subscription, &r.Code, &r.Cause, &r.Detail, &r.kept}
}

// appendTo writes the texts, each after its length, and then the numbers. All numbers are unsigned varints.
func (r *Record) appendTo(to []byte) []byte {
	for _, text := range r.texts() {
		to = appendSized(to, *text)
	}
	var wait, redelivered int64
	if r.NextAt.After(r.At) {
		wait = r.NextAt.Sub(r.At).Microseconds()
	}
	if r.Redelivered {
		redelivered = 1
	}
	for _, number := range [...]int64{r.At.UnixMicro(), int64(r.Attempt), int64(r.Status), int64(r.Took*1000 + 0.5), wait, redelivered} {
		to = binary.AppendUvarint(to, uint64(number))
	}
	return to
}

// decodeRecord ignores what follows the fields that it knows.
func decodeRecord(data []byte) (r Record) {
	in := reader(data)
	for _, text := range r.texts() {
		*text = string(in.sized())
	}
	r.At = time.UnixMicro(in.number()).UTC()
	r.Attempt, r.Status, r.Took = int(in.number()), int(in.number()), Milliseconds(in.number())/1000
	if wait := in.number(); wait > 0 {
		r.NextAt = r.At.Add(time.Duration(wait) * time.Microsecond)
	}
	r.Redelivered = in.number() == 1
	return r
}

func appendSized[T string | []byte](to []byte, value T) []byte {
	return append(binary.AppendUvarint(to, uint64(len(value))), value...)
}

// reader is what is left to read. Past its end, or past a mistake, it gives zeros.
type reader []byte

// maxNumber keeps a time, in microseconds, within the years that JSON can hold.
const maxNumber = 1 << 55

func (r *reader) number() int64 {
	number, size := binary.Uvarint(*r)
	if size <= 0 || number > maxNumber {
		*r = nil
		return 0
	}
	*r = (*r)[size:]
	return int64(number)
}

func (r *reader) sized() (value []byte) {
	size := r.number()
	size = min(size, int64(len(*r)))
	value, *r = (*r)[:size], (*r)[size:]
	return value
}
