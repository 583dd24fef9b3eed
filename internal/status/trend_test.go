package status

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/test/assert"
)

func TestTheNumberOfDeadLettersIsSteadyWhileTheyAreRead(t *testing.T) {
	var trend Trend
	var shown []int64
	// One reading, with counts between two pages, and then a purge.
	for second, counted := range []Depth{{Dead: 90}, {Dead: 60}, {Dead: 40, BeingRead: true}, {Dead: 0}, {Dead: 91}, {Dead: 0}, {Dead: 0}} {
		trend = trend.Next(&counted, time.Unix(int64(second), 0))
		shown = append(shown, trend.depth.Dead)
	}
	assert.DeepEqual(t, "shown", shown, []int64{90, 90, 90, 90, 91, 91, 0})
}

func TestABacklogIsNoOlderThanTheLastDeliveryOrTheLastEmptyQueue(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	for name, c := range map[string]struct {
		backlogs         []int64 // at 100 s, 200 s and so on
		delivered, since time.Time
	}{
		"empty":                  {[]int64{5, 0}, at(50), time.Time{}},
		"older than the replica": {[]int64{5, 5}, at(50), at(50)},
		"paused since the start": {[]int64{5, 5}, time.Time{}, at(100)},
		"idle for long":          {[]int64{0, 5, 5}, at(50), at(200)},
		"keeping up":             {[]int64{0, 5, 5}, at(299), at(299)},
	} {
		var trend Trend
		for i, backlog := range c.backlogs {
			trend = trend.Next(&Depth{Backlog: backlog}, at(int64(100*(i+1))))
		}
		sub := Subscription{BacklogSince: c.delivered}
		trend.Fill(&sub)
		assert.Equal(t, name, sub.BacklogSince, c.since)
	}
}

func TestCallsThatFailNowAndThenAreTroubleButAPastOutageIsNot(t *testing.T) {
	for calls, want := range map[string]string{"x..x..x...": "3 of its last 10 calls failed", "xxxxxxxx..": "", "x.x.x" + fmt.Sprintf("%64s", ""): ""} {
		var counters Counters
		for _, call := range calls {
			e := event.Delivery{Subscription: "billing", Outcome: event.Delivered}
			if call == 'x' {
				e.Outcome, e.Code = event.Retried, "HTTP_500"
			}
			counters.Listen(t.Context(), e)
		}
		report := Report{Subscriptions: []Subscription{{Name: "billing"}}}
		counters.Fill(&report)
		assert.Equal(t, "trouble after "+calls, cmp.Or(report.Subscriptions[0].Trouble, &Trouble{}).Reason, want)
	}
}

func TestFailuresThatAreOlderThanTheReplicaKeepTheirStart(t *testing.T) {
	var counters Counters
	began := time.Now().Add(-time.Hour)
	counters.Listen(t.Context(), event.Delivery{Subscription: "billing", Outcome: event.Retried, Code: "HTTP_500", FirstFailed: began})
	report := Report{Subscriptions: []Subscription{{Name: "billing"}}}
	counters.Fill(&report)
	assert.Equal(t, "since", report.Subscriptions[0].Failure.Since, began)
}
