package main

import (
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/hopgate/hopgate/test/rabbittest"
)

func alarm(setLimit func(*rabbittest.Node, string) error, raised, usual string) injection {
	return func(w *world, random *rand.Rand) (func() error, error) {
		node := pick(random, w.cluster)
		return func() error { return setLimit(node, usual) }, setLimit(node, raised)
	}
}

func killLeader(w *world, random *rand.Rand) (func() error, error) {
	leader, err := w.leader(pick(random, consumed))
	if err == nil && w.nodes == 1 {
		err = w.outlastNewQueues()
	}
	if err != nil {
		return nil, err
	}
	leader.Kill()
	return leader.Start, nil
}

func freezeLeader(w *world, random *rand.Rand) (func() error, error) {
	leader, err := w.leader(pick(random, consumed))
	if err != nil {
		return nil, err
	}
	err = leader.Signal(syscall.SIGSTOP)
	time.Sleep(time.Duration(random.IntN(18)) * time.Second) // often past an election, at times past the heartbeats
	return func() error { return leader.Signal(syscall.SIGCONT) }, err
}

func (w *world) leader(queue string) (leader *rabbittest.Node, err error) {
	err = await(time.Minute, func() error {
		leader, err = w.cluster.Leader(queue)
		return err
	})
	return leader, err
}

// restartNodes leaves the last one to the end of the round.
func restartNodes(w *world, _ *rand.Rand) (func() error, error) {
	last := len(w.cluster) - 1
	for _, node := range w.cluster[:last] {
		if err := errors.Join(node.Stop(), node.Start()); err != nil {
			return nil, err
		}
	}
	return w.cluster[last].Start, w.cluster[last].Stop()
}
