package amqp

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker/topology"
)

// A node that is cut off from its cluster keeps its connections and answers declares, but
// its quorum queues do nothing. So the session wants a sign of life from a quorum queue,
// either a delivery or the answer to a probe, every few seconds.

const watchInterval = 2 * time.Second

var errCutOff = errors.New("quorum queues answer through another node, and not through this one")

// watchNode ends the session when its node is of no more use, and another one is.
func (s *session) watchNode() {
	targets := probeTargets{refused: map[string]bool{}}
	for seen := int64(0); backoff.Sleep(s.ctx, watchInterval) == nil; {
		deliveries := s.deliveries.Load()
		if deliveries != seen {
			seen = deliveries
			s.markAlive()
			continue
		}
		plan, _ := s.broker.upkeep.snapshot()
		queues := targets.list(plan)
		if silent := s.probeAnyQueue(&targets, queues); silent != "" {
			s.judgeNode(&targets, silent, queues, seen)
		}
	}
}

// maxComparisons is how often in a row the nodes are compared. The first comparison can come
// before the majority has elected its leaders, and together they outlast an election.
const maxComparisons = 3

// judgeNode finds out whether a silent queue is down or the node is cut off. Other queues and
// other nodes tell which. seen is the count of deliveries from before the silence.
func (s *session) judgeNode(targets *probeTargets, silent string, queues []string, seen int64) {
	for range maxComparisons {
		rand.Shuffle(len(queues), func(i, j int) { queues[i], queues[j] = queues[j], queues[i] })
		sample := append([]string{silent}, queues[:min(len(queues), 3)]...)
		answeredHere, better := s.compareNodes(sample)
		switch {
		case answeredHere != "":
			targets.last = answeredHere
			s.markAlive()
			return
		case better != nil:
			s.moveTo(*better)
			return
		case s.deliveries.Load() != seen:
			s.markAlive()
			return
		case s.ctx.Err() != nil:
			return
		}
		s.stalled.Store(true)
	}
}

func (s *session) markAlive() {
	s.aliveAt.Store(new(time.Now()))
	s.stalled.Store(false)
}

func (s *session) isAlive() bool {
	at := s.aliveAt.Load()
	return at != nil && time.Since(*at) < 2*watchInterval
}

// probeTargets chooses the quorum queues to probe.
type probeTargets struct {
	last    string          // the one that answered last, and so is asked first
	refused map[string]bool // those that the broker's user may not read
}

// list prefers the queues on which nobody counts the consumers.
func (targets *probeTargets) list(plan topology.Plan) (queues []string) {
	for _, sub := range plan.Subscriptions {
		candidates := []topology.Queue{sub.Main(), sub.DeadLetters()}
		if len(sub.Tiers) > 0 {
			candidates = []topology.Queue{sub.Tier(0), sub.Main()}
		}
		for _, q := range candidates {
			if q.Type == topology.Quorum && !targets.refused[q.Name] {
				queues = append(queues, q.Name)
			}
		}
	}
	if i := slices.Index(queues, targets.last); i > 0 {
		queues[0], queues[i] = queues[i], queues[0]
	}
	return queues
}

// probeAnyQueue probes the first queue that can be, and returns its name if it gives no answer.
func (s *session) probeAnyQueue(targets *probeTargets, queues []string) (silent string) {
	for _, queue := range queues {
		err := s.checkShared(s.probeOf(queue, false))
		switch {
		case err == nil:
			targets.last = queue
			s.markAlive()
			return ""
		case isForbidden(err):
			targets.refused[queue] = true
		case errors.Is(err, errCannotCheck):
			return ""
		case !errors.Is(err, errBacklog) && isInconclusive(err):
			return queue
		}
	}
	s.stalled.Store(false) // nothing speaks against the node
	return ""
}

// compareNodes probes some queues through every node at once. It returns one that has
// answered through the session's node, and another node through which any has.
func (s *session) compareNodes(queues []string) (answeredHere string, better *node) {
	ctx, cancel := context.WithTimeout(s.ctx, probeTimeout)
	defer cancel()
	var probing sync.WaitGroup
	var here atomic.Pointer[string]
	var elsewhere atomic.Pointer[node]
	for index := range s.broker.nodes.count() {
		for _, queue := range slices.Compact(slices.Sorted(slices.Values(queues))) {
			probing.Go(func() {
				node := s.broker.nodes.at(index)
				err := s.checkAlone(ctx, node, s.probeOf(queue, false))
				if err == nil && index == s.node.index {
					here.Store(&queue)
				} else if err == nil {
					elsewhere.Store(&node)
				}
			})
		}
	}
	probing.Wait()
	if queue := here.Load(); queue != nil {
		return *queue, nil
	}
	return "", elsewhere.Load()
}

// moveTo ends the session, and the publishing connection too if it goes to the same node.
func (s *session) moveTo(better node) {
	s.broker.nodes.choose(better)
	if p := s.broker.pool.current.Load(); p != nil && p.conn.node.index == s.node.index {
		p.end(errCutOff)
	}
	s.end(errCutOff)
}
