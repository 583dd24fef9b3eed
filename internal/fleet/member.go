// Package fleet lets the replicas of one service hear from each other, and obey the same pauses,
// through two streams on the broker. Where the broker refuses those, each replica works alone.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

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
	roster    roster
	rates     rates
	pauses    pauses
	obeyed    chan struct{} // asks for a heartbeat ahead of its time
	alone     atomic.Pointer[error]

	pausesKnown chan struct{} // closed once they are in force, or cannot be had
	knowPauses  func()
}

// New returns a member that joins once [Member.Run] runs.
func New(parts Parts) *Member {
	m := &Member{Parts: parts, startedAt: time.Now(), obeyed: make(chan struct{}, 1), pausesKnown: make(chan struct{})}
	m.pauses = pauses{stream: topology.PausesStream(parts.Service).Name, apply: m.obey, log: parts.Log, applied: map[string]order{}}
	m.knowPauses = sync.OnceFunc(func() { close(m.pausesKnown) })
	return m
}

// Run takes part until ctx ends, and then says goodbye.
func (m *Member) Run(ctx context.Context) {
	m.Dial.Keep(ctx, "fleet", func(streams broker.Streams) error { return m.takePart(ctx, streams) }, m.noteFailure)
}

// takePart reads the pauses before it writes a heartbeat, because an alarm blocks a connection that has written.
func (m *Member) takePart(ctx context.Context, streams broker.Streams) error {
	if err := streams.Ensure(topology.PausesStream(m.Service)); err != nil {
		return err
	}
	group, connected := errgroup.WithContext(ctx)
	joined := sync.OnceFunc(func() {
		group.Go(func() error {
			if err := streams.Ensure(topology.FleetStream(m.Service)); err != nil {
				return err
			}
			group.Go(func() error { return m.roster.follow(connected, streams, m.Service, func() {}) })
			return m.beat(ctx, connected, streams)
		})
	})
	group.Go(func() error {
		return m.pauses.follow(connected, streams, func() {
			m.knowPauses()
			joined()
		})
	})
	return group.Wait()
}

func (m *Member) obey(queue string, paused bool) {
	m.SetPaused(queue, paused)
	select {
	case m.obeyed <- struct{}{}:
	default:
	}
}

// beat writes heartbeats while it is connected, and a goodbye if that ends with ctx.
func (m *Member) beat(ctx, connected context.Context, streams broker.Streams) error {
	stream := topology.FleetStream(m.Service).Name
	for connected.Err() == nil {
		if err := streams.Append(connected, stream, beat{Heartbeat: m.heartbeat(m.Report)}.encode()); err != nil && ctx.Err() == nil {
			return err
		} else if errors.Is(err, broker.ErrBlocked) {
			return err // a goodbye would only wait
		}
		if wasAlone := m.alone.Swap(nil); wasAlone != nil {
			m.Log.Info("this replica is in touch with its fleet")
		}
		select {
		case <-time.After(beatInterval):
		case <-m.obeyed:
		case <-connected.Done():
		}
	}
	if ctx.Err() == nil {
		return nil
	}
	goodbye := beat{Heartbeat: status.Heartbeat{Replica: status.Replica{Name: m.Name, SeenAt: time.Now()}}, Goodbye: true}
	return streams.Append(context.WithoutCancel(ctx), stream, goodbye.encode())
}

// noteFailure logs only a refusal, and that once. The gateway's other connections tell of an outage.
func (m *Member) noteFailure(err error) {
	last := m.alone.Swap(&err)
	if !errors.Is(err, broker.ErrRefused) {
		return
	}
	m.knowPauses()
	if last == nil || !errors.Is(*last, broker.ErrRefused) {
		m.Log.Warn("this replica works alone: it shows only its own state, and obeys no pause of the fleet", "reason", err)
	}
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
		if err := m.alone.Load(); err != nil && errors.Is(*err, broker.ErrUnavailable) {
			unreachable()
		}
	}
	m.Log.Error("the fleet's pauses cannot be read, so this replica delivers without them until they can", "reason", m.Alone())
}

// Alone says why this replica is out of touch with its fleet, or is "".
func (m *Member) Alone() string {
	if err := m.alone.Load(); err != nil {
		return (*err).Error()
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
	h.Messages, h.Subscriptions = m.rates.summarise(report, h.SeenAt)
	return h
}

// Heartbeats returns those of the other replicas, and a fresh one from this replica's report.
func (m *Member) Heartbeats(report status.Report) []status.Heartbeat {
	others := slices.DeleteFunc(m.roster.heartbeats(), func(h status.Heartbeat) bool { return h.Name == m.Name })
	return append(others, m.heartbeat(func() status.Report { return report }))
}
