package outbound

import (
	"time"
)

// window is an unordered subscription's prefetch, while large bodies keep it below the
// configured one. RabbitMQ fixes a prefetch for the life of a consumer, so a change takes a new
// consumer. Only the goroutine that receives uses it.
type window struct {
	prefetch, configured int

	since   time.Time // when the review began
	largest int64     // cost of a delivery since then
}

// reviewTime is how long bodies must stay small before the prefetch grows again.
const reviewTime = 10 * time.Second

// shrink is for a subscription that ran out of memory while it held so many deliveries.
// It keeps half, which leaves room for the others to keep theirs.
func (w *window) shrink(held int64) {
	w.prefetch = max(1, min(int(held), w.prefetch)/2)
	w.since, w.largest = time.Time{}, 0
}

// observe notes a delivery's cost, and reports whether the prefetch has grown. It grows only
// into room that is sure to be there, and only if that is worth a new consumer.
func (w *window) observe(cost, room int64, now time.Time) (grown bool) {
	if w.prefetch >= w.configured {
		return false
	}
	if w.since.IsZero() {
		w.since = now
	}
	w.largest = max(w.largest, cost, 1)
	if now.Sub(w.since) < reviewTime {
		return false
	}
	fits := int(min(room/w.largest, int64(w.configured)))
	w.since, w.largest = time.Time{}, 0
	if fits < w.configured && fits < 2*w.prefetch {
		return false
	}
	w.prefetch = fits
	return true
}
