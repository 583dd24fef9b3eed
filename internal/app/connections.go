package app

import (
	"container/list"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hopgate/hopgate/internal/backoff"
)

// idleGrace is how long a connection may be idle before it can be closed to make room. A
// caller that has just connected needs that time to send its request.
const idleGrace = 250 * time.Millisecond

// connections keeps one server's connections within a limit. To admit another it closes the
// one that has been idle for longest. One that has not yet sent a request's headers is idle too.
type connections struct {
	limit   func() int
	log     *slog.Logger
	warning rate.Sometimes
	crowded atomic.Bool   // a new connection waits for room
	closed  chan struct{} // wakes that wait

	mu   sync.Mutex
	open map[net.Conn]*list.Element // the place in line
	// line has a *connection for each that is open: first the busy ones, then divider, and then
	// the idle ones, the longest idle first. A request only moves one, which allocates nothing.
	line    list.List
	divider *list.Element
}

type connection struct {
	net.Conn
	idleSince time.Time
}

// limitConnections makes a server keep to the limit until ctx ends.
func limitConnections(ctx context.Context, server *http.Server, limit func() int, log *slog.Logger) {
	c := &connections{
		limit: limit, log: log, warning: rate.Sometimes{Interval: time.Minute},
		closed: make(chan struct{}, 1), open: map[net.Conn]*list.Element{},
	}
	c.divider = c.line.PushBack(nil)
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew { // the server accepts no other until this returns
			c.awaitRoom(ctx)
		}
		c.track(conn, state)
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.crowded.Load() { // callers that are never idle must take turns too
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
}

func (c *connections) awaitRoom(ctx context.Context) {
	defer c.crowded.Store(false)
	for ctx.Err() == nil {
		wait := c.makeRoom()
		if wait == 0 {
			return
		}
		c.crowded.Store(true)
		select {
		case <-c.closed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// makeRoom returns 0 if there is room for another connection, or else when to try again.
func (c *connections) makeRoom() time.Duration {
	limit := c.limit()
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.open) >= limit {
		c.warning.Do(func() {
			c.log.Warn("a listener is at its limit of connections, and closes idle ones; raise the limit on open files", "limit", limit)
		})
		if c.divider.Next() == nil {
			return idleGrace
		}
		longest := c.divider.Next().Value.(*connection)
		if wait := idleGrace - time.Since(longest.idleSince); wait > 0 {
			return wait
		}
		c.forget(longest.Conn)
		if secure, ok := longest.Conn.(*tls.Conn); ok {
			longest.Conn = secure.NetConn() // closing TLS would wait for a caller that does not read
		}
		longest.Close()
	}
	return 0
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch place := c.open[conn]; {
	case state == http.StateNew:
		c.open[conn] = c.line.PushBack(&connection{conn, time.Now()})
	case place == nil: // it was closed to make room
	case state == http.StateIdle:
		place.Value.(*connection).idleSince = time.Now()
		c.line.MoveToBack(place)
	case state == http.StateActive:
		c.line.MoveToFront(place)
	default:
		c.forget(conn)
		backoff.Wake(c.closed)
	}
}

// forget takes a connection out of the count. The caller holds mu.
func (c *connections) forget(conn net.Conn) {
	c.line.Remove(c.open[conn])
	delete(c.open, conn)
}
