package main

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestBystanderWindowLeavesOutEarlierRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b bystanderWatch
		expect := func(wantWindow, wantOverall disturbance) {
			t.Helper()
			if window, overall := b.read(); window != wantWindow || overall != wantOverall {
				t.Errorf("got %s in the window, and %s overall", window, overall)
			}
		}
		b.setLoad(true)
		time.Sleep(5 * time.Second)
		b.open(mark{time.Now(), 10})
		time.Sleep(time.Second)
		b.delivered(10, false)
		b.delivered(9, true)
		expect(disturbance{time.Second, 0}, disturbance{6 * time.Second, 1})

		time.Sleep(2 * time.Second)
		b.delivered(10, true) // a duplicate ends no gap
		time.Sleep(time.Second)
		b.setLoad(false)
		time.Sleep(time.Minute)
		expect(disturbance{3 * time.Second, 1}, disturbance{6 * time.Second, 2})
	})
}
