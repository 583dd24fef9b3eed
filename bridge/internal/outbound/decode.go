package outbound

import (
	"errors"
	"slices"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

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

// decoder knows a subscription's messages, and their keys, in one version of the routes.
type decoder struct {
	routes   *model.Routes
	settings *model.Subscription
	known    map[knownKind]bool // in this version or an earlier one
}

// decoded is a message that has been recognised, decrypted and unwrapped. It is
// never published: copies are made of the delivery.
type decoded struct {
	wire.Message
	message  *model.Message
	envelope wire.Envelope // nil if it came in none
}

// decodeError says why a message cannot be decoded, as its dead letter will.
type decodeError struct {
	cause wire.Cause
	code  string
}

var (
	unknownMessage = &decodeError{wire.DeserializeFailure, "UNKNOWN_MESSAGE"}
	invalidJSON    = &decodeError{wire.DeserializeFailure, "INVALID_JSON"}
	lostHeaders    = &decodeError{wire.DeserializeFailure, "UNREADABLE_HEADERS"}
)

// Decrypt returns the plaintext of a subscription's message, whatever it holds.
// Its error is a dead letter's error code.
func Decrypt(routes *model.Routes, sub *model.Subscription, m *wire.Message) ([]byte, error) {
	in, err := (&decoder{routes: routes, settings: sub}).decrypt(m)
	if err != nil {
		return nil, errors.New(err.code)
	}
	return in.Body, nil
}

// decrypt recognises a message first. Its configuration, never its bytes, says
// whether it is a frame, so plaintext cannot pass for an encrypted message.
func (dec *decoder) decrypt(m *wire.Message) (*decoded, *decodeError) {
	in := &decoded{Message: *m, message: dec.identify(m)}
	in.CorrelationID = m.BusinessCorrelationID()
	if in.message == nil {
		in.message = dec.byEnvelope(m)
	}
	if in.message == nil {
		return nil, unknownMessage
	}
	if keyring := in.message.Keyring; keyring != nil {
		var err error
		if in.Body, err = keyring.Decrypt(m.Body); err != nil {
			return nil, &decodeError{wire.DecryptFailure, err.Error()}
		}
	}
	return in, nil
}

// decode returns a message as its webhook is to get it.
func (dec *decoder) decode(m *wire.Message) (*decoded, *decodeError) {
	if m.Headers[wire.HeaderUnreadable] != nil { // a replay, which is the operator's choice, goes without them
		return nil, lostHeaders
	}
	in, err := dec.decrypt(m)
	if err != nil {
		return nil, err
	}
	if in.message.Content == model.JSON {
		in.Body = payload.TrimBOM(in.Body)
		if !payload.Valid(in.Body) {
			return nil, invalidJSON
		}
	}
	if in.message.Format == model.Envelope {
		return dec.unwrap(in)
	}
	return in, nil
}

// unwrap takes a message out of its envelope, if it is in one. The envelope has
// the last word on which message it is, among those with the same keys.
func (dec *decoder) unwrap(in *decoded) (*decoded, *decodeError) {
	envelope, wrapped := wire.ReadEnvelope(in.Body)
	if !wrapped {
		return in, nil
	}
	if named := dec.routes.ByType[envelope.Type()]; named != nil {
		if !slices.Contains(dec.settings.Messages, named) || named.Keyring != in.message.Keyring {
			return nil, unknownMessage
		}
		in.message = named
	}
	in.Message, in.envelope = envelope.Unwrap(&in.Message, in.message.HeaderNames), envelope
	return in, nil
}
