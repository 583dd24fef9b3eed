package history

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/memory"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/test/assert"
)

var (
	order  = &model.Message{}
	routes = &model.Routes{
		Service: "gateway", History: &model.History{},
		ByType:        map[string]*model.Message{"order": order},
		Subscriptions: map[model.Name]*model.Subscription{"billing": {Messages: []*model.Message{order}}},
	}
)

func published(id, cause string) event.Event {
	return event.Publish{Subject: event.Subject{ID: id, Type: "order", CausationID: cause, CorrelationID: "all"}, Outcome: event.Routed}
}

func settled(id string, outcome event.Outcome) event.Event {
	return event.Delivery{Subject: event.Subject{ID: id}, Subscription: "billing", Outcome: outcome}
}

func groupOf(number int, events ...event.Event) group {
	g := group{heading: heading{Replica: "a", Number: int64(number), Sent: time.Now(), UpTo: time.Now()}}
	for _, e := range events {
		record, _ := recordOf(e)
		g.records = appendSized(g.records, record.appendTo(nil))
	}
	return g
}

func streamOf(t *testing.T, groups ...group) broker.StreamDialer {
	dial := memory.New(topology.Plan{}).DialStreams
	streams, _ := dial(t.Context(), "")
	for _, g := range groups {
		assert.NoError(t, streams.Append(t.Context(), routes.HistoryStream().Name, g.encode()))
	}
	return dial
}

func find(t *testing.T, dial broker.StreamDialer, query Query) Trace {
	trace, err := Search(t.Context(), dial, routes, query, func() []status.Heartbeat { return nil })
	assert.NoError(t, err)
	return trace
}

// A change to these bytes would make stored histories unreadable.
func TestVersion1OfARecord(t *testing.T) {
	at := time.UnixMicro(1 << 28).UTC()
	record := Record{
		ID: "i", CausationID: "c", CorrelationID: "o", Event: "retried", Type: "t", Client: "l", Subscription: "s", Code: "x", Cause: "y", Detail: "d", kept: "k",
		At: at, Attempt: 2, Status: 100, Took: 0.007, NextAt: at.Add(9 * time.Microsecond), Redelivered: true,
	}
	const stored = "\x01i\x01c\x01o\x07retried\x01t\x01l\x01s\x01x\x01y\x01d\x01k\x80\x80\x80\x80\x01\x02\x64\x07\x09\x01"
	assert.Equal(t, "stored", string(record.appendTo(nil)), stored)
	assert.Equal(t, "read", decodeRecord([]byte(stored)), record)
}

func FuzzAnyEntryCanBeSearched(f *testing.F) {
	g := groupOf(1, published("a", ""))
	f.Add(g.encode(), g.records)
	f.Fuzz(func(t *testing.T, entry, records []byte) {
		g, _ := decodeGroup(entry)
		s := story{ids: map[string]bool{"a": true}}
		s.add(g)
		s.add(group{records: records})
		_, err := json.Marshal(s.records)
		assert.NoError(t, err)
	})
}

func TestAFullBufferDropsAndLeavesAGap(t *testing.T) {
	dial := streamOf(t)
	recorder := NewRecorder(dial, routes.HistoryStream(), "a", slog.New(slog.DiscardHandler))
	const count = 40_000
	idOf := func(n int) string { return fmt.Sprintf("%0250d", n) }
	for n := range count {
		recorder.Listen(t.Context(), published(idOf(n), ""))
	}
	held, dropped := len(recorder.buffer.open), recorder.Status().Dropped
	for _, g := range recorder.buffer.full {
		held += len(g.records)
	}
	assert.Equal(t, "it holds under 9 MiB", held < 9<<20, true)

	stopped, stop := context.WithCancel(t.Context())
	stop()
	recorder.Run(stopped)
	assert.Equal(t, "records of the last that had room", len(find(t, dial, Query{ID: idOf(count - int(dropped) - 1)}).Records), 1)
	trace := find(t, dial, Query{ID: idOf(count - int(dropped))})
	assert.Equal(t, "records of the next", len(trace.Records), 0)
	assert.Equal(t, "the gap", trace.Gaps[0].Dropped, dropped)
}

func TestAnEffectIsFoundAlthoughItWasStoredBeforeItsCause(t *testing.T) {
	child := groupOf(2, published("other", ""), published("child", "parent"))
	dial := streamOf(t, groupOf(1, published("grandchild", "child"), settled("grandchild", event.Delivered)), child, child, groupOf(3, published("parent", "")))
	assert.Equal(t, "records", len(find(t, dial, Query{ID: "parent"}).Records), 4)
}

func TestASearchStopsEarlyOnlyAfterAFinishedStory(t *testing.T) {
	groups := []group{groupOf(1, published("done", ""), settled("done", event.Delivered), published("dead", ""), settled("dead", event.DeadLettered), published("waiting", ""))}
	later := func(id string, outcome event.Outcome) event.Event { // which no subscription here lists
		return event.Publish{Subject: event.Subject{ID: id}, Outcome: outcome, DeliverAt: time.Now().Add(time.Hour)}
	}
	groups = append(groups, groupOf(2, later("delayed", event.Delayed), later("spooled", event.Spooled), later("released", event.Delayed),
		event.Release{Subject: event.Subject{ID: "released"}, Outcome: event.Released, At: time.Now().Add(time.Hour)}))
	for range readAfterFinish/minGroupCost + 2 {
		groups = append(groups, groupOf(len(groups)+1))
	}
	dial := streamOf(t, groups...)
	for query, want := range map[Query]Stop{
		{ID: "done"}: Finished, {ID: "done", Full: true}: "", {ID: "dead"}: "", {ID: "waiting"}: "", {Correlation: "all"}: "",
		{ID: "delayed"}: "", {ID: "spooled"}: "", {ID: "released"}: Finished,
	} {
		assert.Equal(t, fmt.Sprintf("the stop of %+v", query), find(t, dial, query).Stopped, want)
	}
}

func TestCoverage(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1000+second, 0) }
	wrote := func(replica string, began, number, sent int64) heading {
		return heading{Replica: replica, Began: at(began), Number: number, UpTo: at(sent), Sent: at(sent)}
	}
	last := func(h heading) heading { h.Last = true; return h }
	heard := func(h heading, to int64) heading {
		h.Others = []Gap{{Replica: "a", From: at(5), To: at(to), Reason: "off"}}
		return h
	}
	running := func(history *status.History) []status.Heartbeat {
		return []status.Heartbeat{{Replica: status.Replica{Name: "a", StartedAt: at(0), History: history}}}
	}
	for name, c := range map[string]struct {
		groups   []heading
		replicas []status.Heartbeat
		want     string // from 10 s on, asked at 100 s
	}{
		"the slowest writer ends it":     {[]heading{wrote("a", 0, 1, 0), wrote("b", 0, 1, 80), wrote("a", 0, 2, 99)}, nil, "10-80"},
		"an idle one says more":          {[]heading{wrote("a", 0, 1, 0), wrote("a", 0, 2, 80)}, running(&status.History{Groups: 2, WrittenTo: at(99)}), "10-99"},
		"but not of unread groups":       {[]heading{wrote("a", 0, 1, 0), wrote("a", 0, 2, 80)}, running(&status.History{Groups: 3, WrittenTo: at(99)}), "10-80"},
		"a deleted stream":               {[]heading{wrote("a", 0, 7, 50), wrote("a", 0, 8, 90)}, nil, "50-90, 10: the history does not"},
		"a killed replica":               {[]heading{wrote("a", 0, 1, 0), wrote("b", 0, 1, 20), wrote("a", 0, 2, 90)}, nil, "10-90, 20: it wrote no more"},
		"a time without a replica":       {[]heading{wrote("a", 0, 1, 0), last(wrote("a", 0, 2, 20)), wrote("a", 60, 1, 90)}, nil, "10-90, 20: no replica was"},
		"only a command has written":     {[]heading{{Command: true, Number: 1, Began: at(20), Sent: at(20)}}, nil, "none, 10: the history does not, 20: no replica is"},
		"a replica that came back":       {[]heading{wrote("a", 0, 1, 0), wrote("a", 5, 1, 90)}, nil, "10-90"},
		"all have stopped":               {[]heading{wrote("a", 0, 1, 0), last(wrote("a", 0, 2, 20))}, nil, "10-20, 20: no replica is"},
		"one cannot write":               {[]heading{wrote("a", 0, 1, 0), wrote("b", 0, 1, 90)}, running(&status.History{BehindSince: at(5)}), "10-90, 5: it cannot write"},
		"one that did not write is gone": {[]heading{wrote("b", 0, 1, 0), heard(wrote("b", 0, 2, 30), 20), heard(wrote("b", 0, 3, 90), 40)}, nil, "10-90, 5: off"},
		"or has caught up":               {[]heading{wrote("b", 0, 1, 0), heard(wrote("b", 0, 2, 90), 40), wrote("a", 0, 1, 95)}, nil, "10-90"},
		"one has no history":             {[]heading{wrote("b", 0, 1, 0), wrote("b", 0, 2, 90)}, running(nil), "10-90, 0: its routes have no"},
	} {
		var seen coverage
		for offset, h := range c.groups {
			seen.add(h, int64(offset))
		}
		from, to, gaps := seen.conclude(at(10), at(100), c.replicas)
		got := []string{fmt.Sprint(from.Unix()-1000, "-", to.Unix()-1000)}
		if to.IsZero() {
			got[0] = "none"
		}
		for _, gap := range gaps {
			got = append(got, fmt.Sprintf("%d: %s", gap.From.Unix()-1000, gap.Reason))
		}
		if !slices.EqualFunc(got, strings.Split(c.want, ", "), strings.HasPrefix) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
