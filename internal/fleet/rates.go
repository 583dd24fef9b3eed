package fleet

import (
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/status"
)

// rateWindow is the time over which a rate is measured, to within one sample.
const rateWindow = 4 * time.Second

// rates turns a replica's counts into rates. The zero value is ready for use.
type rates struct {
	mu      sync.Mutex
	samples []sample // the oldest first
}

type sample struct {
	at                      time.Time
	messages, subscriptions map[string]status.Counts
}

// summarise returns a report's counts and states, with their rates and without anything else that the routes say.
func (r *rates) summarise(report status.Report, now time.Time) (messages []status.Message, subscriptions []status.Subscription) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.samples) > 1 && now.Sub(r.samples[1].at) >= rateWindow {
		r.samples = r.samples[1:]
	}
	current := sample{now, map[string]status.Counts{}, map[string]status.Counts{}}
	then := current
	if len(r.samples) > 0 {
		then = r.samples[0]
	}
	ago := max(now.Sub(then.at), time.Second)
	for _, m := range report.Messages {
		m.Counts = withoutZeros(m.Counts)
		current.messages[m.Name] = m.Counts
		m.Rates = m.Counts.RatesSince(then.messages[m.Name], ago)
		messages = append(messages, m)
	}
	for _, s := range report.Subscriptions {
		s.Counts, s.Messages, s.Forward, s.Depth = withoutZeros(s.Counts), nil, "", nil
		current.subscriptions[s.Name] = s.Counts
		s.Rates = s.Counts.RatesSince(then.subscriptions[s.Name], ago)
		subscriptions = append(subscriptions, s)
	}
	if len(r.samples) == 0 || now.Sub(r.samples[len(r.samples)-1].at) >= time.Second {
		r.samples = append(r.samples, current)
	}
	return messages, subscriptions
}

func withoutZeros(counts status.Counts) status.Counts {
	kept := status.Counts{}
	for count, value := range counts {
		if value != 0 {
			kept[count] = value
		}
	}
	return kept
}
