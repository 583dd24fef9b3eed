package main

import (
	"fmt"
	"testing"
)

func TestTheSinkCountsEachMemberOfABatchOnce(t *testing.T) {
	hook, err := newSink(6, func([]byte) {})
	if err != nil {
		t.Fatal(err)
	}
	defer hook.close()
	body := func(n int) []byte { return (&trial{body: sampleBody(1 << 10)}).appendBody(nil, n) }
	for _, call := range []struct {
		body []byte
		left int64
	}{
		{fmt.Appendf(nil, "[%s,%s,%s]", body(4), body(0), body(2)), 3},
		{fmt.Appendf(nil, "[%s,%s]", body(2), body(1)), 2},
		{fmt.Appendf(nil, "%s\n%s", body(1), body(5)), 1},
		{body(3), 0},
	} {
		hook.count(call.body)
		if left := hook.left.Load(); left != call.left {
			t.Errorf("%d messages are left, want %d", left, call.left)
		}
	}
}
