package testkit

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy forwards TCP connections on loopback, and breaks them on request.
type Proxy struct {
	listener net.Listener
	target   string
	workers  sync.WaitGroup
	refusing atomic.Bool
	banned   atomic.Pointer[string]
	stalling atomic.Pointer[string]
	speed    atomic.Int64 // bytes a second, or 0 for no limit

	mu    sync.Mutex
	links map[*link]bool
}

type link struct {
	client, server net.Conn
	opened         time.Time
	silent, ended  atomic.Bool
}

// NewProxy forwards a free port to another.
func NewProxy(port int) (*Proxy, error) { return NewProxyTo(Loopback(port)) }

// NewProxyTo forwards a free port to a host and port.
func NewProxyTo(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, links: map[*link]bool{}}
	p.workers.Go(p.acceptLoop)
	return p, nil
}

// Addr is the host and port to connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

func (p *Proxy) acceptLoop() {
	defer p.Cut()
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		if p.refusing.Load() {
			client.Close()
			continue
		}
		server, err := net.Dial("tcp", p.target)
		if err != nil {
			client.Close()
			continue
		}
		l := &link{client: client, server: server, opened: time.Now()}
		p.mu.Lock()
		p.links[l] = true
		p.mu.Unlock()
		p.workers.Go(func() { p.pump(l, client, server) })
		p.workers.Go(func() { p.pump(l, server, client) })
	}
}

func (p *Proxy) pump(l *link, to io.WriteCloser, from io.Reader) {
	defer l.ended.Store(true)
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if text := p.stalling.Load(); text != nil && bytes.Contains(buffer[:n], []byte(*text)) {
			l.silent.Store(true)
		}
		if l.silent.Load() {
			if err != nil {
				return // not even the close gets through
			}
			continue
		}
		if banned := p.banned.Load(); banned != nil && bytes.Contains(buffer[:n], []byte(*banned)) {
			to.Close()
			return
		}
		if speed := p.speed.Load(); speed > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(speed))
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			to.Close()
			return
		}
	}
}

// Open counts the connections that work, and are at least so old.
func (p *Proxy) Open(age time.Duration) (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		if !l.ended.Load() && !l.silent.Load() && time.Since(l.opened) >= age {
			count++
		}
	}
	return count
}

// Refuse sets whether new connections are closed at once.
func (p *Proxy) Refuse(refuse bool) { p.refusing.Store(refuse) }

// Throttle limits each connection to so many bytes a second, in each direction.
func (p *Proxy) Throttle(speed int64) { p.speed.Store(speed) }

// Ban closes each connection that carries a text, such as its own name, until the result is called.
func (p *Proxy) Ban(text string) (lift func()) {
	p.banned.Store(&text)
	return func() { p.banned.Store(nil) }
}

// Stall silences each connection that carries a text, until the result is called.
func (p *Proxy) Stall(text string) (lift func()) {
	p.stalling.Store(&text)
	return func() { p.stalling.Store(nil) }
}

// Cut closes the open connections. New ones work.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.client.Close()
		l.server.Close()
	}
	clear(p.links)
}

// Silence makes the open connections swallow everything. New ones work.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.silent.Store(true)
	}
}

// Close stops the proxy and cuts its connections.
func (p *Proxy) Close() {
	p.listener.Close()
	p.workers.Wait()
}
