package main

import (
	"maps"
	"testing"
	"time"
)

func TestAMessageIsEarlyByEitherTime(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	got := judgeTimings([]timing{
		{5 * time.Second, at(0), at(5), at(8)},
		{5 * time.Second, at(0), at(7), at(6)},
		{5 * time.Second, at(0), at(3), at(4)},
		{delay: time.Hour, sent: at(0), deliverAt: at(3600)},
	})
	if want := (figures{arrivals: 3, early: 2, p50: 1000, p99: 3000, worst: 3000}); !maps.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
