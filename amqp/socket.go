package amqp

import (
	"net"
	"sync"
)

// socket queues what is written and sends it from one goroutine. So a broker
// that stops reading cannot hold a publisher past its deadline, and frames
// written meanwhile share one system call. The queue stays bounded because
// publishers wait for confirms, and a channel that misses one is not used again.
type socket struct {
	net.Conn
	sender sync.WaitGroup

	mu     sync.Mutex
	wake   sync.Cond
	queued []byte
	err    error // why nothing more is sent
}

// maxKeptBuffer keeps one large message from pinning its memory for good.
const maxKeptBuffer = 512 << 10

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	s.wake.L = &s.mu
	s.sender.Go(s.sendLoop)
	return s
}

func (s *socket) Write(frames []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return 0, s.err
	}
	s.queued = append(s.queued, frames...)
	s.wake.Signal()
	return len(frames), nil
}

func (s *socket) sendLoop() {
	for buffer, ok := s.take(nil); ok; buffer, ok = s.take(buffer) {
		if _, err := s.Conn.Write(buffer); err != nil {
			s.fail(err)
		}
	}
}

// take waits for something to send, and leaves the spent buffer in its place.
func (s *socket) take(spent []byte) ([]byte, bool) {
	if cap(spent) > maxKeptBuffer {
		spent = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queued) == 0 && s.err == nil {
		s.wake.Wait()
	}
	taken := s.queued
	s.queued = spent[:0]
	return taken, s.err == nil
}

// fail closes the connection, so that the client's reader learns of the failure too.
func (s *socket) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
		s.Conn.Close()
		s.wake.Signal()
	}
}

// Close drops what is still queued.
func (s *socket) Close() error {
	s.fail(net.ErrClosed)
	s.sender.Wait()
	return nil
}
