package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience ends a scenario that is stuck.
const patience = 5 * time.Minute

// share deals so many turns to so many workers.
func share(total, count int, worker func(turns iter.Seq[int]) error) error {
	var dealt atomic.Int64
	turns := func(yield func(int) bool) {
		for turn := int(dealt.Add(1)); turn <= total && yield(turn); {
			turn = int(dealt.Add(1))
		}
	}
	var workers errgroup.Group
	for range count {
		workers.Go(func() error { return worker(turns) })
	}
	return workers.Wait()
}

// post sends every message, each with an order id of its own, singly or in
// batches. It writes to the sockets itself, because an http.Client would take as
// much of the machine as the gateway does.
func (b *bench) post(address string, batch int) error {
	path, each, senders := "/publish/order", 1, inFlight
	if batch > 0 {
		path, each, senders = path+"/batch", batch, 8
	}
	return share(b.messages/each, senders, func(turns iter.Seq[int]) error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
			return err
		}
		answers := bufio.NewReader(conn)
		var request, payload []byte
		for turn := range turns {
			payload = payload[:0]
			for n := range each {
				payload = b.appendBody(payload, turn*each+n)
			}
			request = fmt.Appendf(request[:0], "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", path, address, len(payload), payload)
			if _, err := conn.Write(request); err != nil {
				return err
			}
			if err := readAccepted(answers); err != nil {
				return err
			}
		}
		return nil
	})
}

func readAccepted(answers *bufio.Reader) error {
	response, err := http.ReadResponse(answers, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		problem, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, problem)
	}
	return nil
}

// sink is a webhook that counts its calls. It holds them until await is called,
// so that a gateway's start is not measured.
type sink struct {
	*httptest.Server
	delay      time.Duration
	left       atomic.Int64
	open, done chan struct{}
}

func newSink(calls int, delay time.Duration) *sink {
	s := &sink{delay: delay, open: make(chan struct{}), done: make(chan struct{})}
	s.left.Store(int64(calls))
	s.Server = httptest.NewServer(s)
	return s
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return
	}
	select {
	case <-s.open:
	case <-r.Context().Done():
		return
	}
	time.Sleep(s.delay)
	w.WriteHeader(http.StatusNoContent)
	if s.left.Add(-1) == 0 {
		close(s.done)
	}
}

func (s *sink) await() error {
	close(s.open)
	select {
	case <-s.done:
		return nil
	case <-time.After(patience):
		return errors.New("not every message was delivered")
	}
}
