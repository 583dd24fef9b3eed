package topology

import "time"

// Stream is a log that every reader can read whole. A fanout exchange of the same name feeds it,
// so that writing needs no permission on the default exchange.
type Stream struct {
	Name string
	// The broker drops the oldest entries past these limits. Each is 0 for none.
	MaxAge   time.Duration
	MaxBytes int64
}

// HistoryStream holds the records of what became of a service's messages.
func HistoryStream(service string, keep time.Duration, maxBytes int64) Stream {
	return Stream{Name: "hopgate." + service + ".history", MaxAge: keep, MaxBytes: maxBytes}
}

// FleetStream holds what a service's replicas have lately said of themselves.
func FleetStream(service string) Stream {
	return Stream{Name: "hopgate." + service + ".fleet", MaxBytes: 16 << 20}
}

// PausesStream holds every pause and resume of a service's fleet, for good.
func PausesStream(service string) Stream { return Stream{Name: "hopgate." + service + ".pauses"} }

// The arguments that say how much a stream keeps.
const (
	ArgMaxAge      = "x-max-age"
	ArgSegmentSize = "x-stream-max-segment-size-bytes"
)

// maxSegmentSize is far below the default of 500 MB, because the broker drops only whole segments.
const maxSegmentSize = 32 << 20

// Queue is the stream as it is declared.
func (s Stream) Queue() Queue {
	return Queue{Name: s.Name, Type: StreamQueue, Exchange: s.Name, Extra: s.limits()}
}

func (s Stream) limits() map[string]any {
	limits := map[string]any{}
	if s.MaxAge > 0 {
		limits[ArgMaxAge] = ageText(s.MaxAge)
	}
	if s.MaxBytes > 0 {
		limits[ArgMaxBytes], limits[ArgSegmentSize] = s.MaxBytes, min(s.MaxBytes/16, maxSegmentSize)
	}
	return limits
}
