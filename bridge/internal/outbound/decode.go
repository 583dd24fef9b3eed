package outbound

import (
	"bytes"
	"errors"
	"slices"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

// decoder knows a subscription's messages, and their keys, in one version of the routes.
type decoder struct {
	routes   *model.Routes
	settings *model.Subscription
	known    map[knownKind]bool // in this version or an earlier one
}

// decoded is a message that has been recognised, unpacked, decrypted and unwrapped. It is
// never published: copies are made of the delivery.
type decoded struct {
	wire.Message
	message  *model.Message
	sub      *model.Subscription
	envelope wire.Envelope // nil if it came in none
	// routingKey is that of the first publish. If it is lost, it is "".
	routingKey string
	keyIsLost  bool
}

// decodeError says why a message cannot be decoded, as its dead letter will.
type decodeError struct {
	cause wire.Cause
	code  string
}

var (
	unknownMessage  = &decodeError{wire.DeserializeFailure, "UNKNOWN_MESSAGE"}
	invalidJSON     = &decodeError{wire.DeserializeFailure, "INVALID_JSON"}
	invalidEncoding = &decodeError{wire.DeserializeFailure, "INVALID_ENCODING"}
	tooLarge        = &decodeError{wire.DeserializeFailure, "TOO_LARGE"}
	lostHeaders     = &decodeError{wire.DeserializeFailure, "UNREADABLE_HEADERS"}
)

// decrypt recognises a message first. Its configuration, never its bytes, says
// whether it is a frame, so plaintext cannot pass for an encrypted message.
func (dec *decoder) decrypt(m *wire.Message) (*decoded, *decodeError) {
	in := &decoded{Message: *m, message: dec.identify(m), sub: dec.settings}
	in.CorrelationID = m.BusinessCorrelationID()
	if err := in.unpack(); err != nil {
		return nil, err
	}
	if in.message == nil {
		in.message = dec.byEnvelope(in.Body)
	}
	if in.message == nil {
		return nil, unknownMessage
	}
	if keyring := in.message.Keyring; keyring != nil {
		var err error
		if in.Body, err = keyring.Decrypt(in.Body); err != nil {
			return nil, &decodeError{wire.DecryptFailure, err.Error()}
		}
	}
	return in, nil
}

// frameOverhead is more than encryption adds to a body.
const frameOverhead = 1 << 10

// unpack undoes a producer's compression, within the message's max_size.
func (in *decoded) unpack() *decodeError {
	if !in.IsPacked() {
		return nil
	}
	limit := in.sub.MaxSize()
	if in.message != nil {
		limit = in.message.MaxSize
		if in.message.Keyring != nil {
			limit += frameOverhead
		}
	}
	var body bytes.Buffer
	switch _, err := in.Unpack(&body, int64(limit)); {
	case errors.Is(err, wire.ErrUnpacksTooLarge):
		return tooLarge
	case err != nil:
		return invalidEncoding
	}
	in.Body, in.ContentEncoding = bytes.Clone(body.Bytes()), "" // without the buffer's spare room
	return nil
}

// recoverKey finds the routing key. D2 keeps none when it sends a message to a dead-letter
// queue or a tier, nor does someone who moves it there by hand. Only a key without fields is then known.
func (in *decoded) recoverKey() {
	exchange, key := in.Origin()
	byD2 := key == "" && in.sub.Topology.Derives(exchange)
	byHand := exchange == "" && key != in.sub.Topology.Queue && in.sub.Topology.Derives(key)
	switch {
	case !byD2 && !byHand:
		in.routingKey = key
	case in.message != in.sub.Verbatim && in.message.RoutingKey.IsFixed():
		in.routingKey = in.message.RoutingKey.String()
	default:
		in.keyIsLost = true
	}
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
	if in.message.Content == model.JSON && !in.isDataless() {
		in.Body = payload.TrimBOM(in.Body)
		if !payload.Valid(in.Body) {
			return nil, invalidJSON
		}
	}
	if in.message.Format == model.Envelope {
		if err := dec.unwrap(in); err != nil {
			return nil, err
		}
	}
	in.recoverKey()
	return in, nil
}

// unwrap takes a message out of its envelope, if it is in one. The envelope has
// the last word on which message it is, among those with the same keys.
func (dec *decoder) unwrap(in *decoded) *decodeError {
	envelope, wrapped := wire.ReadEnvelope(in.Body)
	if !wrapped {
		return nil
	}
	if named := dec.namedBy(envelope); named != nil {
		if !slices.Contains(dec.settings.Messages, named) || named.Keyring != in.message.Keyring {
			return unknownMessage
		}
		in.message = named
	}
	wanted := func(header string) bool { return in.message.Carries(header) || in.sub.Passes(header) }
	in.Message, in.envelope = envelope.Unwrap(&in.Message, wanted), envelope
	return nil
}
