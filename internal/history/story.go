package history

import (
	"slices"

	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
)

const (
	// maxRecords and maxKeptBytes bound one search's memory.
	maxRecords, maxKeptBytes = 10_000, 16 << 20
	// lookBack is how many groups are searched again for a message that turns out to belong to
	// the story. Replicas write at their own pace, so an effect can be stored before its cause.
	lookBack = 32
)

// story gathers the records of one message and what it caused, or of one correlation id.
type story struct {
	ids         map[string]bool
	correlation string
	records     []Record
	keptBytes   int
	recent      []searched
}

type searched struct {
	group
	taken map[int]bool // by the number of bytes that follow the record
}

// add reports whether the group has added to the story.
func (s *story) add(g group) bool {
	s.recent = append(s.recent[max(len(s.recent)-lookBack, 0):], searched{group: g})
	records := len(s.records)
	for unsearched := s.recent[len(s.recent)-1:]; ; unsearched = s.recent {
		ids := len(s.ids)
		for i := range unsearched {
			s.search(&unsearched[i])
		}
		if len(s.ids) == ids {
			return len(s.records) > records
		}
	}
}

func (s *story) search(g *searched) {
	for rest := reader(g.records); len(rest) > 0 && !s.isFull(); {
		data := rest.sized()
		if !s.wants(data) || g.taken[len(rest)] {
			continue
		}
		if g.taken == nil {
			g.taken = map[int]bool{}
		}
		g.taken[len(rest)] = true
		record := decodeRecord(data)
		record.Replica = g.Replica
		s.records, s.keptBytes = append(s.records, record), s.keptBytes+len(record.kept)
		if s.ids != nil && record.ID != "" {
			s.ids[record.ID] = true
		}
	}
}

func (s *story) wants(record reader) bool {
	id, cause, correlation := record.sized(), record.sized(), record.sized()
	if s.ids == nil {
		return string(correlation) == s.correlation
	}
	return s.ids[string(id)] || len(cause) > 0 && s.ids[string(cause)]
}

func (s *story) isFull() bool { return len(s.records) >= maxRecords || s.keptBytes >= maxKeptBytes }

// endings are the events after which a subscription, or the ladder, has no more to do with a message.
var endings = []event.Outcome{event.Delivered, event.Filtered, event.Duplicate, event.Expired, event.Refused, event.Purged, event.Released, event.ReleasedUnrouted}

// isFinished reports whether each message was published here, and every subscription that lists it, or has had it, is done with it.
// A retained message never is finished, since a replay can send it again.
func (s *story) isFinished(routes *model.Routes) bool {
	type delivery struct{ id, subscription string }
	published, last := map[string]bool{}, map[delivery]Record{}
	note := func(d delivery, r Record) {
		if !r.At.Before(last[d].At) {
			last[d] = r
		}
	}
	for _, r := range s.records {
		if r.Subscription != "" {
			note(delivery{r.ID, r.Subscription}, r)
			continue
		}
		if message := routes.ByType[r.Type]; message != nil && message.Retention != nil {
			return false
		}
		published[r.ID] = true
		if r.Event == event.Delayed || !r.NextAt.IsZero() || slices.Contains(event.ReleaseOutcomes, r.Event) {
			note(delivery{id: r.ID}, r)
		}
		for name, sub := range routes.Subscriptions {
			if slices.Contains(sub.Messages, routes.ByType[r.Type]) {
				note(delivery{r.ID, string(name)}, Record{})
			}
		}
	}
	for _, r := range last {
		if !slices.Contains(endings, r.Event) {
			return false
		}
	}
	return s.ids != nil && len(published) == len(s.ids)
}
