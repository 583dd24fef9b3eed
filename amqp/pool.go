package amqp

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/wire"
)

const (
	// busyInFlight is the number of unconfirmed messages at which another channel is opened.
	busyInFlight = 64
	// maxInFlight is the most unconfirmed messages on one channel. A whole batch fits.
	maxInFlight = 1024
	// maxBytesInFlight is the most that the large batches on all channels may add up to.
	maxBytesInFlight = 128 << 20
)

// alwaysTaken is a size of body that is below any broker's limit.
const alwaysTaken = 16 << 10

// pool holds the channels of the publishing connection.
type pool struct {
	broker     *Broker
	conn       *connection
	ctx        context.Context // ends with the pool, and its cause says why
	end        context.CancelCauseFunc
	goroutines sync.WaitGroup

	alarms       <-chan amqp091.Blocking
	alarm        atomic.Pointer[string] // the broker's reason, while it blocks publishers
	largestTaken atomic.Int64           // the size of a body
	began        time.Time
	confirmedAt  atomic.Int64 // the last confirm's time since began

	mu          sync.Mutex
	channels    map[channelKey][]*channel // nil once closed
	open        int                       // channels, including those that are closing
	maxOpen     int                       // the broker's channel_max
	bytes       int                       // in flight
	silentSince time.Time                 // when the first publish was sent that has gone unconfirmed, as have all since
}

func newPool(ctx context.Context, b *Broker, conn *connection) *pool {
	p := &pool{
		broker: b, conn: conn, alarms: conn.NotifyBlocked(make(chan amqp091.Blocking, 8)), began: time.Now(),
		channels: map[channelKey][]*channel{}, maxOpen: int(conn.Config.ChannelMax),
	}
	p.ctx, p.end = context.WithCancelCause(ctx)
	p.largestTaken.Store(alwaysTaken)
	return p
}

// background runs work in a goroutine, with a context that ends after the confirm timeout.
// It reports false, and runs nothing, if the pool has closed.
func (p *pool) background(work func(context.Context)) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.channels == nil {
		return false
	}
	p.goroutines.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), p.broker.config.ConfirmTimeout)
		defer cancel()
		work(ctx)
	})
	return true
}

// acquire reserves room for the batch on the least busy channel for key, or on a channel of its
// own if its size is untried. That channel may still be opening.
func (p *pool) acquire(key channelKey, batch []*wire.Message) (*channel, error) {
	messages, bytes, alone := len(batch), countedBytes(batch), slices.ContainsFunc(batch, p.isUntried)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.channels == nil {
		return nil, broker.ErrUnavailable
	}
	if p.bytes+bytes > maxBytesInFlight {
		return nil, broker.ErrOverloaded
	}
	open := p.channels[key]
	var c *channel
	if len(open) > 0 && !alone {
		c = slices.MinFunc(open, func(a, b *channel) int { return a.inFlight - b.inFlight })
	}
	busy := c != nil && c.inFlight > 0 && c.inFlight+messages > busyInFlight
	if c == nil || busy && len(open) < p.broker.config.Channels && p.open < p.maxOpen {
		var err error
		if c, err = p.add(key, alone); err != nil {
			return nil, err
		}
	}
	if c.inFlight+messages > maxInFlight {
		return nil, broker.ErrOverloaded
	}
	c.inFlight += messages
	p.bytes += bytes
	return c, nil
}

// add makes a channel. If the broker allows no more, it takes the place of one that is idle.
// The caller holds mu.
func (p *pool) add(key channelKey, alone bool) (*channel, error) {
	var replaced *channel
	if p.open >= p.maxOpen {
		for _, open := range p.channels {
			if i := slices.IndexFunc(open, func(c *channel) bool { return c.inFlight == 0 }); i >= 0 {
				replaced = open[i]
			}
		}
		if replaced == nil {
			return nil, fmt.Errorf("%w on the %d channels that its channel_max allows", broker.ErrOverloaded, p.maxOpen)
		}
		p.remove(replaced)
		close(replaced.unused)
	}
	c := newChannel(key)
	c.removed = alone
	if !alone {
		p.channels[key] = append(p.channels[key], c)
	}
	p.open++
	p.goroutines.Go(func() { p.watchOpening(c) })
	p.goroutines.Go(func() {
		if replaced != nil {
			<-replaced.gone
		}
		p.manage(c)
	})
	return c, nil
}

// countedBytes is what a batch counts towards maxBytesInFlight. A small batch counts as 0,
// so that one stalled queue that uses up the limit cannot stop every exchange.
func countedBytes(batch []*wire.Message) (bytes int) {
	for _, m := range batch {
		bytes += len(m.Body)
	}
	if bytes <= 65<<10 { // a 64 KiB body, plus the overhead of encryption
		return 0
	}
	return bytes
}

// release undoes acquire and, if retire is set, takes the channel out of use.
func (p *pool) release(c *channel, batch []*wire.Message, retire bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.inFlight -= len(batch)
	p.bytes -= countedBytes(batch)
	c.lastUsed = time.Now()
	if retire {
		p.remove(c)
	}
	if c.removed && c.inFlight == 0 {
		close(c.unused)
	}
}

// remove takes a channel out of use. The caller holds mu.
func (p *pool) remove(c *channel) {
	c.removed = true
	if rest := slices.DeleteFunc(p.channels[c.channelKey], func(other *channel) bool { return other == c }); len(rest) > 0 {
		p.channels[c.channelKey] = rest
	} else {
		delete(p.channels, c.channelKey)
	}
}

// manage opens a channel, and closes it once it is idle or retired. Either call can hang for
// as long as a broker alarm lasts, so they run here and not in a publisher's goroutine.
func (p *pool) manage(c *channel) {
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.remove(c)
		p.open--
		close(c.gone)
	}()
	closed, err := c.open(p.conn, &p.goroutines)
	if err != nil {
		return
	}
	for wait := p.broker.config.IdleTTL; wait > 0; wait = p.removeIfIdle(c) {
		select {
		case err := <-closed:
			p.reportClosed(c, err)
			return
		case <-c.unused:
			c.amqp.Close()
			return
		case <-time.After(wait):
		}
	}
	c.amqp.Close()
}

// watchOpening ends the pool if a channel does not open, and no alarm explains it.
func (p *pool) watchOpening(c *channel) {
	for p.conn.stalls(c.opened, max(p.broker.config.ConfirmTimeout, probeTimeout)) {
		if p.blocked() == nil {
			p.end(errNotRead)
			return
		}
	}
}

// removeIfIdle returns how long until the channel could be idle, or 0 if it was and is now removed.
func (p *pool) removeIfIdle(c *channel) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	ttl := p.broker.config.IdleTTL
	if c.inFlight > 0 {
		return ttl
	}
	left := max(ttl-time.Since(c.lastUsed), 0)
	if left == 0 {
		p.remove(c)
	}
	return left
}

// close closes the connection, which frees every call that waits for the broker, and waits for the pool's goroutines.
func (p *pool) close() {
	p.conn.close()
	p.mu.Lock()
	p.channels = nil
	p.mu.Unlock()
	p.goroutines.Wait()
}
