package amqp

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hopgate/hopgate/test/assert"
)

// A slow link must not pass for a connection that is not read, or each new one would be dropped too.
func TestConnectionStallsOnlyWhenNothingMoves(t *testing.T) {
	send := func(frameType byte) func(near, far net.Conn) {
		return func(_, far net.Conn) { _, _ = far.Write([]byte{frameType, 0, 0, 0, 0, 0, 0, 0xCE}) }
	}
	write := func(size int) func(near, far net.Conn) {
		return func(near, _ net.Conn) { _, _ = near.Write(make([]byte, size)) }
	}
	for name, test := range map[string]struct {
		eachSecond func(near, far net.Conn)
		stalls     bool
	}{
		"heartbeats come":      {send(heartbeat), true},
		"a body comes":         {send(3), false},
		"small frames go":      {write(100), true},
		"a large message goes": {write(chunkSize), false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				c := &connection{socket: newSocket(near)}
				c.sieve = newSieve(c.socket)
				defer c.abort()
				go func() { _, _ = io.Copy(io.Discard, c.sieve) }()
				go func() { _, _ = io.Copy(io.Discard, far) }()
				answered := make(chan struct{})
				go func() {
					defer close(answered)
					for range 10 {
						<-time.After(time.Second)
						test.eachSecond(c.socket, far)
					}
				}()
				assert.Equal(t, "stalls", c.stalls(answered, 3*time.Second), test.stalls)
				<-answered
			})
		})
	}
}
