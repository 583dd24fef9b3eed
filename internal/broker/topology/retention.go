package topology

import (
	"fmt"
	"slices"
	"time"
)

// Retention is a stream that keeps what is published to an exchange.
type Retention struct {
	Stream   string
	Exchange string
	MaxAge   time.Duration
	Keys     []string // of its bindings
}

// RetainedStream names the stream in which a service keeps an exchange's messages.
func RetainedStream(service, exchange string) string {
	return "hopgate." + service + ".retained." + exchange
}

// MaxStreamSize bounds a stream's name, of which the broker makes that of a folder.
const MaxStreamSize = 200

// Queue is the stream as it is declared.
func (r *Retention) Queue() Queue {
	return Queue{Name: r.Stream, Type: StreamQueue, Extra: map[string]any{ArgMaxAge: ageText(r.MaxAge), ArgSegmentSize: int64(maxSegmentSize)}}
}

// Bindings take every message of the exchange.
func (r *Retention) Bindings() (bindings []Binding) {
	for _, key := range r.Keys {
		bindings = append(bindings, Binding{Exchange: r.Exchange, Key: key})
	}
	return bindings
}

// HowToChangeAge is the way to make a stream that exists keep more or less. Its arguments are fixed, but a policy overrides them.
const HowToChangeAge = `run "gateway topology export --policies > policies.json" and then "rabbitmqctl import_definitions policies.json"`

func ageText(age time.Duration) string { return fmt.Sprintf("%ds", int64(age.Seconds())) }

// Retentions lists those of the plan's exchanges.
func (p Plan) Retentions() (retentions []*Retention) {
	for _, e := range p.Exchanges {
		if e.Retention != nil {
			retentions = append(retentions, e.Retention)
		}
	}
	return retentions
}

// RetentionOf returns the one that has a stream, or nil.
func (p Plan) RetentionOf(stream string) *Retention {
	for _, r := range p.Retentions() {
		if r.Stream == stream {
			return r
		}
	}
	return nil
}

// DroppedRetentions lists the streams, each with only the keys, that an older plan binds and this one does not.
func (p Plan) DroppedRetentions(old Plan) (dropped []Retention) {
	for _, was := range old.Retentions() {
		left := *was
		if is := p.RetentionOf(was.Stream); is != nil {
			left.Keys = slices.DeleteFunc(slices.Clone(was.Keys), func(key string) bool { return slices.Contains(is.Keys, key) })
		}
		if len(left.Keys) > 0 {
			dropped = append(dropped, left)
		}
	}
	return dropped
}
