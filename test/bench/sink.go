package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// sink is a webhook that answers 204 and counts the messages that it has seen. It holds them until it
// is opened, so that a program's start is not measured. Like the senders, it keeps
// to the sockets, to leave the machine to what is measured.
type sink struct {
	url      string
	listener net.Listener
	workers  sync.WaitGroup
	onCall   func(body []byte)
	seen     []atomic.Bool
	left     atomic.Int64
	down     atomic.Bool // it answers 503

	open         func()
	opened, done chan struct{}
}

func newSink(messages int, onCall func(body []byte)) (*sink, error) {
	return newSinkOver(nil, messages, onCall)
}

// newSinkOver speaks the one protocol that secure names, or plain HTTP/1.1 if that is nil.
func newSinkOver(secure *tls.Config, messages int, onCall func(body []byte)) (*sink, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &sink{url: "http://" + listener.Addr().String(), listener: listener, onCall: onCall, opened: make(chan struct{}), done: make(chan struct{})}
	if secure != nil {
		s.url, s.listener = "https://"+listener.Addr().String(), tls.NewListener(listener, secure)
	}
	s.open = sync.OnceFunc(func() { close(s.opened) })
	s.seen = make([]atomic.Bool, messages)
	s.left.Store(int64(messages))
	if secure != nil && secure.NextProtos[0] == overHTTP2 {
		s.workers.Go(s.serveHTTP2)
	} else {
		s.workers.Go(s.acceptLoop)
	}
	return s, nil
}

// serveHTTP2 needs Go's server, which takes more of the machine than [sink.serve] does.
func (s *sink) serveHTTP2() {
	server := &http.Server{ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-s.opened
		body := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, body); err == nil && r.ProtoMajor == 2 {
			s.onCall(body)
			w.WriteHeader(http.StatusNoContent)
			s.count(body)
		}
	})}
	_ = server.Serve(s.listener) // it ends when the listener is closed
}

func (s *sink) acceptLoop() {
	for conn, err := s.listener.Accept(); err == nil; conn, err = s.listener.Accept() {
		s.workers.Go(func() { s.serve(conn) })
	}
}

func (s *sink) serve(conn net.Conn) {
	defer conn.Close()
	<-s.opened
	var body bytes.Buffer
	for requests := bufio.NewReader(conn); ; body.Reset() {
		request, err := http.ReadRequest(requests)
		if err != nil {
			return
		}
		if _, err := body.ReadFrom(request.Body); err != nil {
			return
		}
		if s.down.Load() {
			_, _ = io.WriteString(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n") // it closes either way
			return
		}
		s.onCall(body.Bytes())
		if _, err := io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n"); err != nil {
			return
		}
		s.count(body.Bytes())
	}
}

// count finds a batch's members by their openings, since parsing it would take too much of the machine.
func (s *sink) count(body []byte) {
	if body[0] != '[' && bytes.IndexByte(body[:len(body)-1], '\n') < 0 { // neither an array nor lines
		s.see(numberOf(body))
		return
	}
	for {
		start := bytes.Index(body, []byte(opening))
		if start < 0 {
			return
		}
		s.see(numberOf(body[start:]))
		body = body[start+len(opening):]
	}
}

func (s *sink) see(n int) {
	if !s.seen[n].Swap(true) && s.left.Add(-1) == 0 {
		close(s.done)
	}
}

// await opens the sink, and waits for its last message.
func (s *sink) await() error {
	s.open()
	select {
	case <-s.done:
		return nil
	case <-time.After(patience):
		return errors.New("not every message was delivered")
	}
}

// close needs the caller's connections to be closed.
func (s *sink) close() {
	s.open()
	s.listener.Close()
	s.workers.Wait()
}
