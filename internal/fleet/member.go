// Package fleet lets the replicas of one service hear from each other, and obey the same pauses,
// through two streams on the broker. Where the broker refuses those, each replica works alone.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/status"
)

// Parts are what a member works with.
type Parts struct {
	Service, Name string
	Dial          broker.StreamDialer
	// Report describes this replica, without asking the broker.
	Report func() status.Report
	// SetPaused applies a pause or a resume to the subscription that has a queue.
	SetPaused func(queue string, paused bool)
	Log       *slog.Logger
}

// Member is this replica's part in its fleet.
type Member struct {
	Parts
	startedAt time.Time
	heard     heartbeatSet
	rates     rates
	pauses    pauses
	contact   contact
	obeyed    chan struct{} // asks for a heartbeat ahead of its time

	pausesKnown chan struct{} // closed once they are in force, or are refused
	knowPauses  func()
}

// New returns a member that joins once [Member.Run] runs.
func New(parts Parts) *Member {
	m := &Member{Parts: parts, startedAt: time.Now(), obeyed: make(chan struct{}, 1), pausesKnown: make(chan struct{})}
	m.pauses = pauses{stream: topology.PausesStream(parts.Service), apply: parts.SetPaused, log: parts.Log}
	m.contact.log = parts.Log
	m.knowPauses = sync.OnceFunc(func() { close(m.pausesKnown) })
	return m
}

// Run takes part until ctx ends, and then says goodbye. Pauses have a connection of their
// own, because an alarm blocks the one that writes heartbeats.
func (m *Member) Run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() {
		follow := func(streams broker.Streams) error { return m.pauses.follow(ctx, streams, m.noteObeyed) }
		m.Dial.Keep(ctx, "pauses", follow, func(err error) {
			m.contact.note(&m.contact.pauses, err)
			if errors.Is(err, broker.ErrRefused) {
				m.knowPauses()
			}
		})
	})
	exchange := func(streams broker.Streams) error { return m.exchangeHeartbeats(ctx, streams) }
	m.Dial.Keep(ctx, "fleet", exchange, func(err error) { m.contact.note(&m.contact.heartbeats, err) })
}

func (m *Member) noteObeyed() {
	m.contact.note(&m.contact.pauses, nil)
	m.knowPauses()
	backoff.Wake(m.obeyed)
}

func (m *Member) exchangeHeartbeats(ctx context.Context, streams broker.Streams) error {
	stream := topology.FleetStream(m.Service)
	if err := streams.Ensure(stream); err != nil {
		return err
	}
	group, connected := errgroup.WithContext(ctx)
	entries, err := streams.Read(connected, stream.Name, recently())
	if err != nil {
		return err
	}
	group.Go(func() error { return m.heard.follow(entries, func() {}) })
	group.Go(func() error { return m.sendHeartbeats(connected, streams, stream.Name) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	goodbye := m.heartbeat(m.Report)
	goodbye.Gone, goodbye.Messages, goodbye.Subscriptions = true, nil, nil
	return streams.Append(context.WithoutCancel(ctx), stream.Name, encodeHeartbeat(goodbye))
}

var errUnconfirmed = errors.New("the broker does not confirm its heartbeats, as during a memory or disk alarm")

func (m *Member) sendHeartbeats(ctx context.Context, streams broker.Streams, stream string) error {
	for ctx.Err() == nil {
		late := time.AfterFunc(heartbeatInterval, func() { m.contact.note(&m.contact.heartbeats, errUnconfirmed) })
		err := streams.Append(ctx, stream, encodeHeartbeat(m.heartbeat(m.Report)))
		late.Stop()
		if err != nil {
			return err
		}
		m.contact.note(&m.contact.heartbeats, nil)
		select {
		case <-time.After(heartbeatInterval):
		case <-m.obeyed:
		case <-ctx.Done():
		}
	}
	return nil
}

// pausesPatience is how long deliveries wait for pauses that cannot be read although the broker is there.
const pausesPatience = 10 * time.Second

// AwaitPauses returns once the fleet's pauses are in force. So that one stream that is down cannot
// stop every delivery, it gives up on them after a while, in which time without a connection does not count.
// It calls unreachable whenever it finds that the broker is away.
func (m *Member) AwaitPauses(ctx context.Context, isConnected func() bool, unreachable func()) {
	const step = 100 * time.Millisecond
	for waited := time.Duration(0); waited < pausesPatience; {
		select {
		case <-m.pausesKnown:
			return
		case <-ctx.Done():
			return
		case <-time.After(step):
		}
		waited += step
		if !isConnected() {
			waited = 0
		}
		if errors.Is(m.contact.failure(), broker.ErrUnavailable) {
			unreachable()
		}
	}
	// A read that hangs has no error to show.
	reason := cmp.Or(m.Alone(), fmt.Sprintf("stream %q has not answered in %v; check that a majority of the nodes that hold it are running", m.pauses.stream.Name, pausesPatience))
	m.Log.Error("the fleet's pauses cannot be read, so this replica delivers without them until they can", "reason", reason)
}

// Alone says why this replica is out of touch with its fleet, or is "".
func (m *Member) Alone() string {
	if err := m.contact.failure(); err != nil {
		return err.Error()
	}
	return ""
}

// heartbeat reads the orders before the report, so that the report shows each one that it names.
func (m *Member) heartbeat(reportNow func() status.Report) status.Heartbeat {
	h := status.Heartbeat{Orders: m.pauses.ids()}
	report := reportNow()
	h.Replica = status.Replica{
		Name: m.Name, Version: status.Version(), Routes: report.Routes.Hash, StaleRoutes: report.Routes.Error != "",
		StartedAt: m.startedAt, SeenAt: time.Now(), NotReady: report.NotReady, History: report.History,
	}
	h.Delayed = report.Delayed
	h.Messages, h.Subscriptions = m.rates.summarise(report, h.SeenAt)
	return h
}

// Others returns the latest heartbeat of each other replica, also of those that have just gone.
func (m *Member) Others() []status.Heartbeat {
	return slices.DeleteFunc(m.heard.heartbeats(), func(h status.Heartbeat) bool { return h.Name == m.Name })
}

// Heartbeats is [Member.Others], with a fresh one from this replica's report.
func (m *Member) Heartbeats(report status.Report) []status.Heartbeat {
	return append(m.Others(), m.heartbeat(func() status.Report { return report }))
}
