package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

var client = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// publishers says how many post each kind, and in what batches. A step's publisher is its key.
var publishers = []struct {
	kind         string
	count, batch int
}{
	{"step", 24, 1},
	{"order", 12, 1},
	{"order", 2, 20},
	{"event", 8, 1},
	{"event", 2, 20},
	{"invoice", 8, 1},
	{"invoice", 1, 20},
	{"contact", 12, 1},
}

// startLoad publishes until stop, which waits for the last answers.
func (w *world) startLoad() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	pace := rate.NewLimiter(rate.Limit(w.rate), 20)
	for _, p := range publishers {
		for key := range p.count {
			running.Go(func() {
				for pace.WaitN(ctx, p.batch) == nil {
					w.post(w.replicas[rand.IntN(len(w.replicas))], p.kind, key, p.batch)
				}
			})
		}
	}
	running.Go(func() { w.pulse(ctx, &running) })
	return func() { cancel(); running.Wait() }
}

// pulse waits for no answer, so it goes on while the publishers are stuck. It gives each
// replica ten of the bystander's messages a second, and two of every other kind.
func (w *world) pulse(ctx context.Context, running *sync.WaitGroup) {
	pace := rate.NewLimiter(10, 1)
	for beat := 0; pace.Wait(ctx) == nil; beat++ {
		for i, r := range w.replicas {
			key := 1000 + beat*len(w.replicas) + i // steps that are sent at once must not share one
			for _, kind := range kinds {
				if kind == "tick" || beat%5 == 0 {
					running.Go(func() { w.post(r, kind, key, 1) })
				}
			}
		}
	}
}

// outcome is a response, or one of a batch's results.
type outcome struct {
	Error     struct{ Status int }
	Results   []outcome
	Spooled   bool
	DeliverAt time.Time `json:"deliver_at"`
}

// post sends to a replica, whether that is up or not, and never sends again.
func (w *world) post(r *replica, kind string, key, count int) {
	first := w.ledger.open(kind, key, count)
	url, lines := "http://"+r.address+"/publish/"+kind, make([]string, count)
	for i := range lines {
		lines[i] = bodyOf(first+i, key)
	}
	if count > 1 {
		url += "/batch"
	}
	if key != doomed && rand.IntN(200) == 0 {
		lines[count-1] += "}"
	}
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(strings.Join(lines, "\n"))) // the URL is sound
	due := w.delay(request.Header, kind, key, first)
	for i := range count {
		w.ledger.delayed(first+i, due, false)
	}
	response, err := client.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	var whole outcome
	if json.NewDecoder(response.Body).Decode(&whole) != nil && response.StatusCode == http.StatusMultiStatus {
		return // any other status says it all
	}
	whole.Error.Status = response.StatusCode
	for i := range count {
		result := whole
		if whole.Results != nil {
			result = whole.Results[i]
		}
		w.ledger.delayed(first+i, result.DeliverAt, result.Spooled)
		w.ledger.answered(first+i, result.answer())
		if result.answer() == accepted && due.IsZero() { // a delayed one shows nothing of its own queues
			w.traffic.note(r.name, publish(kind), first+i)
		} else if result.Error.Status == http.StatusServiceUnavailable {
			w.traffic.note(r.name, refusal(kind), first+i)
		}
	}
}

// answer holds the gateway to any success, even one that admits that no queue took the message.
func (o outcome) answer() answer {
	switch status := o.Error.Status; {
	case status < 300:
		return accepted
	case status < 500 || status == http.StatusServiceUnavailable:
		return refused
	default:
		return unknown
	}
}
