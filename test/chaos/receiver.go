package main

import (
	"cmp"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
)

// mood is how the receiver treats its calls.
type mood int32

const (
	flaky mood = iota
	calm       // it takes every message
	// In these, every second call goes wrong that way.
	hanging
	resetting
	babbling
)

// doomed is the key of messages that a flaky receiver never takes. Every second one is
// retried first, so that a deleted tier is sure to be missed.
const doomed = -1

// receiver is every subscription's webhook. The path names the replica and the subscription.
type receiver struct {
	ledger  *ledger
	traffic *traffic
	watch   *bystanderWatch
	mood    atomic.Int32
}

func (h *receiver) set(m mood) { h.mood.Store(int32(m)) }

func (h *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // returning would answer 200
	}
	n, key := readBody(body)
	replica, subscription, _ := strings.Cut(r.URL.Path[1:], "/")
	now := mood(h.mood.Load())
	if subscription == bystander {
		now = calm
	}
	status, repeated := statusFor(now, n, key, rand.Float64()), false
	h.ledger.update(n, subscription, func(f *fate, tick int32) {
		repeated = f.taken > 0
		f.calls, f.firstCalled = f.calls+1, cmp.Or(f.firstCalled, tick)
		if status == http.StatusNoContent {
			f.taken, f.firstTaken = f.taken+1, cmp.Or(f.firstTaken, tick)
		}
	})
	h.traffic.note(replica, delivery(subscription), n)
	if subscription == bystander {
		h.watch.delivered(n, repeated)
	}
	switch {
	case status != 0:
		w.WriteHeader(status)
	case now == hanging:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	default:
		breakOff(w, now)
	}
}

// statusFor returns 0 for no proper answer. Some messages always fail, and so become dead letters.
func statusFor(now mood, n, key int, chance float64) int {
	switch {
	case now == calm:
		return http.StatusNoContent
	case now != flaky && chance >= 0.5:
		return 0
	case n%499 == 0 || key == doomed && n%2 == 0:
		return http.StatusUnprocessableEntity
	case n%503 == 0 || key == doomed || chance < 0.02:
		return http.StatusInternalServerError
	default:
		return http.StatusNoContent
	}
}

func breakOff(w http.ResponseWriter, now mood) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer conn.Close()
	if now == babbling {
		_, _ = io.WriteString(conn, "HTTP/1.1 2\x00\xff OK\r\nrubbish\r\n\r\n") // the gateway may have left
	} else {
		_ = conn.(*net.TCPConn).SetLinger(0) // closing then resets
	}
}
