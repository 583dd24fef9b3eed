package amqp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// publishOn publishes on a connection, and returns why it has ended.
func (b *Broker) publishOn(ctx context.Context, conn *connection) error {
	p := newPool(ctx, b, conn)
	b.upkeep.doubtAll()
	b.start.Do(b.upkeep.awaitChecks)
	b.pool.current.Store(p)
	return p.run()
}

// run follows the broker's alarms until the pool ends, and then closes the connection.
func (p *pool) run() error {
	defer p.close()
	b := p.broker
	for alarms := p.alarms; p.ctx.Err() == nil; {
		select {
		case <-p.ctx.Done():
		case err := <-p.conn.closed:
			p.end(closeReason(err))
		case alarm, open := <-alarms:
			switch {
			case !open:
				alarms = nil
			case alarm.Active:
				p.alarm.Store(&alarm.Reason)
				b.blocks.Add(1)
				b.log.Warn("the broker blocks publishers", "reason", alarm.Reason)
			default:
				p.alarm.Store(nil)
				b.log.Info("the broker takes publishes again")
			}
		}
	}
	b.pool.lose(context.Cause(p.ctx))
	return context.Cause(p.ctx)
}

func (p *pool) blocked() error {
	if reason := p.alarm.Load(); reason != nil {
		return fmt.Errorf("%w (%s)", broker.ErrBlocked, *reason)
	}
	return nil
}

// failureRoom is the part of a frame that is kept for the headers which a retry or a dead letter gains.
const failureRoom = 2048

// admit returns why a message must not be sent, or nil.
func (p *pool) admit(routing *routing, m *wire.Message) error {
	if !m.IsCopy() && m.PropertiesSize()+m.LadderGrowth() > p.conn.maxPayload()-failureRoom { // the broker would close the connection
		return &broker.TooLargeError{Part: "headers", Setting: "frame_max", Limit: p.conn.Config.FrameSize}
	}
	return routing.hold(m)
}

// publish sends a batch in order. The broker does not tell its size limit, and closes the
// channel of a message that is over it. So a message that is larger than any which the broker
// has taken goes alone, where it can harm no other.
func (p *pool) publish(ctx context.Context, exchange string, batch []*wire.Message) []error {
	untried := slices.IndexFunc(batch, p.isUntried)
	if untried >= 0 && len(batch) > 1 {
		at := max(untried, 1)
		return append(p.publish(ctx, exchange, batch[:at]), p.publish(ctx, exchange, batch[at:])...)
	}
	c, err := p.acquire(keyFor(exchange, batch), batch)
	if err != nil {
		return repeatError(batch, err)
	}
	sent := c.send(ctx, batch)
	p.release(c, batch, p.awaitConfirms(ctx, c, sent))
	return sent.errs
}

func (p *pool) isUntried(m *wire.Message) bool { return int64(len(m.Body)) > p.largestTaken.Load() }

// noteSizeTaken notes that the broker has had nothing against a message's size.
func (p *pool) noteSizeTaken(m *wire.Message) {
	if p.isUntried(m) {
		p.largestTaken.Store(int64(len(m.Body)))
	}
}

// fire returns once the batch is written. It awaits the confirms in the background, so that
// the limits on unconfirmed messages still apply.
func (p *pool) fire(ctx context.Context, exchange string, batch []*wire.Message) []error {
	c, err := p.acquire(keyFor(exchange, batch), batch)
	if err != nil {
		return repeatError(batch, err)
	}
	sent := c.send(ctx, batch)
	sendErrs := slices.Clone(sent.errs)
	p.background(func(ctx context.Context) {
		p.release(c, batch, p.awaitConfirms(ctx, c, sent))
		for i, m := range sent.batch {
			if sent.confirms[i] != nil && sent.errs[i] != nil { // the caller knows of those that were not sent
				p.broker.log.Warn("a message with confirm: false did not reach a queue", "exchange", exchange, "id", m.ID, "error", sent.errs[i])
			}
		}
	})
	return sendErrs
}

// awaitConfirms is [channel.awaitConfirms], and draws conclusions from the answers.
func (p *pool) awaitConfirms(ctx context.Context, c *channel, sent sentBatch) (retire bool) {
	retire = c.awaitConfirms(ctx, sent)
	answered, late := false, false
	for i, m := range sent.batch {
		switch err := sent.errs[i]; {
		case err == nil || errors.Is(err, broker.ErrRejected):
			answered = true
			p.noteSizeTaken(m)
		case errors.Is(err, broker.ErrUnroutable):
			p.noteSizeTaken(m)
			p.broker.noteReturn(m)
		case errors.Is(err, broker.ErrTooLarge) && !p.isUntried(m): // the limit has been lowered
			p.largestTaken.Store(alwaysTaken)
		case errors.Is(err, context.DeadlineExceeded) && p.blocked() == nil:
			late = true
			p.broker.suspect(m)
		}
	}
	if answered {
		p.noteConfirm()
	} else if late {
		p.noteMissedConfirm(sent.at)
	}
	return retire
}

// noteReturn has those subscriptions checked that should have got a message which no queue took.
func (b *Broker) noteReturn(m *wire.Message) {
	for _, way := range b.upkeep.routing.Load().waysOf(m) {
		if way.toMain && b.config.Topology == model.Declare {
			b.upkeep.noteDamage(way.keeper.topology.Queue, "a message that it is bound to came back")
		} else if !way.toExternal { // which only its owner can bind
			backoff.Wake(way.keeper.wake)
		}
	}
}

// suspect has those queues probed that may have kept a message's confirm from coming.
func (b *Broker) suspect(m *wire.Message) {
	for _, way := range b.upkeep.routing.Load().waysOf(m) {
		if way.toMain && !way.keeper.topology.Broadcast {
			way.keeper.suspected.Store(true)
			backoff.Wake(way.keeper.wake)
		} else if way.toExternal {
			backoff.Wake(way.keeper.wake)
		}
	}
}

func (p *pool) noteConfirm() {
	p.confirmedAt.Store(int64(time.Since(p.began)))
	if p.broker.unconfirmedAt.Load() != nil {
		p.broker.unconfirmedAt.Store(nil)
	}
}

var errNoConfirms = errors.New("it has stopped confirming publishes")

// noteMissedConfirm ends the pool once nothing at all has been confirmed for two timeouts, unless
// its node is known to work. The fault is then with one queue, which a new connection would not mend.
func (p *pool) noteMissedConfirm(sentAt time.Time) {
	sent, timeout := int64(sentAt.Sub(p.began)), p.broker.config.ConfirmTimeout
	if p.confirmedAt.Load() > sent || time.Since(sentAt) < min(timeout/2, probeTimeout) {
		return
	}
	p.broker.unconfirmedAt.Store(new(time.Now()))
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.silentSince.IsZero() || p.confirmedAt.Load() > int64(p.silentSince.Sub(p.began)) {
		p.silentSince = sentAt
	}
	s := p.broker.session.current.Load()
	nodeWorks := s != nil && s.node.index == p.conn.node.index && s.isAlive()
	if !nodeWorks && time.Since(p.silentSince) >= 2*max(timeout, probeTimeout) {
		p.end(errNoConfirms)
	}
}

func (p *pool) reportClosed(c *channel, err *amqp091.Error) {
	if err == nil || p.conn.IsClosed() {
		return
	}
	p.broker.log.Warn("the broker closed a publishing channel", "exchange", c.exchange, "error", err)
	if isNotFound(err) {
		p.broker.Repair()
	}
}
