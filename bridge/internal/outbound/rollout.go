package outbound

import (
	"cmp"
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/frame"
)

// While new routes roll out, one replica may publish a message, or use a key, that
// another does not know yet. Such a message must wait, and not be dead-lettered.

// knownKind is a message type, alone or with the id of a key.
type knownKind struct{ wireType, kid string }

// nextDecoder remembers what the one before it, if any, has known. That tells a
// message or a key that is still to come from one that has been dropped.
func nextDecoder(before *decoder, routes *model.Routes, sub *model.Subscription) *decoder {
	dec := &decoder{routes: routes, settings: sub, known: map[knownKind]bool{}}
	if before != nil {
		maps.Copy(dec.known, before.known)
	}
	for _, message := range sub.Messages {
		for _, kid := range append(routes.KIDs(message), "") {
			dec.known[knownKind{string(message.Type), string(kid)}] = true
		}
	}
	return dec
}

// isFromNewerRoutes reports whether a message that could not be decoded may come
// from a replica of this service whose routes this one has yet to load.
func (dec *decoder) isFromNewerRoutes(m *wire.Message, err *decodeError) bool {
	if err == nil || m.ReplyTo != "" || m.AppID != string(dec.routes.Service) || time.Since(m.Timestamp).Abs() > model.RolloutTime {
		return false
	}
	switch err.code {
	case unknownMessage.code:
		return !dec.known[knownKind{wireType: m.Type}]
	case string(frame.ErrUnknownKID):
		return !dec.known[knownKind{m.Type, cmp.Or(m.Headers.Get(wire.HeaderKID), "?")}]
	}
	return false
}

// reloadPoll is how often a waiting message looks for new routes.
const reloadPoll = 200 * time.Millisecond

// aside counts a run's messages of an unknown kind that wait for a reload.
type aside struct {
	count   atomic.Int64
	decoder *decoder // that did not know them; only the goroutine that receives uses it
}

// add fails once they fill half of the prefetch, so that the other messages keep flowing.
func (a *aside) add(dec *decoder, prefetch int) (added bool) {
	if a.count.Load() >= int64(prefetch/2) {
		return false
	}
	a.count.Add(1)
	a.decoder = dec
	return true
}

// isOvertaken reports whether a reload has come that may let later messages of their kind pass them.
func (a *aside) isOvertaken(current *decoder) bool { return a.count.Load() > 0 && a.decoder != current }

// awaitNewerRoutes holds a message that has been set aside. After a reload it goes back to the
// queue, and so comes again in its order. Without one, it proceeds to the dead letters.
func (r *consumerRun) awaitNewerRoutes(_ context.Context, d *delivery) result {
	if !d.setAside {
		return proceed
	}
	for {
		dec := r.sub.decoder.Load()
		if _, err := dec.decode(&d.Message); err != d.decodeErr {
			return handBack // and stays counted, until the run has ended
		}
		if !dec.isFromNewerRoutes(&d.Message, d.decodeErr) {
			r.aside.count.Add(-1)
			d.fromNewerRoutes = false
			return proceed
		}
		if err := backoff.Sleep(d.intake, reloadPoll); err != nil {
			return handBack
		}
	}
}

// decode fills in what a delivery holds. A message from newer routes must wait for a reload.
// It does so in a tier if there is one. Otherwise one with a new key waits here, and so keeps
// its place. One of a new kind is set aside, since that kind may just as well have been dropped.
func (r *consumerRun) decode(d *delivery) {
	for {
		dec := r.sub.decoder.Load() // once for all uses, or a key that a reload brings between them would look dropped
		if r.aside.isOvertaken(dec) {
			r.endIntake()
		}
		d.decoded, d.decodeErr = dec.decode(&d.Message)
		d.fromNewerRoutes = dec.isFromNewerRoutes(&d.Message, d.decodeErr)
		if !d.fromNewerRoutes || d.settings.Policy.UsesTiers() {
			return
		}
		if d.decodeErr == unknownMessage {
			d.setAside = r.aside.add(dec, r.prefetch)
			d.fromNewerRoutes = d.setAside
			return
		}
		if err := backoff.Sleep(d.intake, reloadPoll); err != nil {
			return
		}
	}
}
