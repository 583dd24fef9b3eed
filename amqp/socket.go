package amqp

import (
	"bytes"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
)

// socket queues what is written and sends it from one goroutine. So a broker
// that stops reading cannot hold a publisher past its deadline, and frames
// written meanwhile share one system call. The queue stays bounded because
// publishers wait for confirms, and a channel that misses one is not used again.
type socket struct {
	net.Conn
	sender sync.WaitGroup
	sent   atomic.Int64 // full chunks, which only a backlog makes

	mu     sync.Mutex
	wake   sync.Cond
	queued []*bytes.Buffer // chunks, so that a long queue is never copied to grow
	err    error           // why nothing more is sent
}

const chunkSize = 64 << 10

var chunks = sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, chunkSize)) }}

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
	for rest := frames; len(rest) > 0; {
		if len(s.queued) == 0 || s.queued[len(s.queued)-1].Available() == 0 {
			s.queued = append(s.queued, chunks.Get().(*bytes.Buffer))
		}
		last := s.queued[len(s.queued)-1]
		fits := min(len(rest), last.Available())
		last.Write(rest[:fits])
		rest = rest[fits:]
	}
	s.wake.Signal()
	return len(frames), nil
}

func (s *socket) sendLoop() {
	for chunk := s.take(); chunk != nil; chunk = s.take() {
		written, err := chunk.WriteTo(s.Conn)
		if err != nil {
			s.fail(err)
			return
		}
		s.sent.Add(written / chunkSize)
		chunks.Put(chunk) // WriteTo has emptied it
	}
}

// take waits for the next chunk to send. It returns nil once the socket has failed.
func (s *socket) take() (chunk *bytes.Buffer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queued) == 0 && s.err == nil {
		s.wake.Wait()
		// Publishers that are about to write can then share the system call.
		s.mu.Unlock()
		runtime.Gosched()
		s.mu.Lock()
	}
	if s.err == nil {
		chunk = s.queued[0]
		s.queued[0] = nil
		s.queued = s.queued[1:]
	}
	return chunk
}

// fail closes the connection, so that the client's reader learns of the failure too.
func (s *socket) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err, s.queued = err, nil
		s.Conn.Close()
		s.wake.Signal()
	}
}

func (s *socket) hasFailed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err != nil
}

// Close drops what is still queued.
func (s *socket) Close() error {
	s.fail(net.ErrClosed)
	s.sender.Wait()
	return nil
}
