package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hopgate/hopgate/internal/auth/keygen"
)

// rollOut gives the routes to one replica, and to the other only at the end.
func (w *world) rollOut(random *rand.Rand) (end func() error, err error) {
	first := random.IntN(2)
	return func() error { return w.save(w.replicas[1-first]) }, w.save(w.replicas[first])
}

func reload(w *world, random *rand.Rand) (func() error, error) {
	w.routes.Concurrency = 48 - w.routes.Concurrency
	w.routes.SecondTier = pick(random, []time.Duration{time.Second, 700 * time.Millisecond})
	if err := w.applyTopology(); err != nil {
		return nil, err
	}
	return w.rollOut(random)
}

// rotateKey skips the step in which every replica learns the key first.
func rotateKey(w *world, random *rand.Rand) (func() error, error) {
	w.routes.Keys, w.routes.Active = append(w.routes.Keys, keygen.Symmetric()), len(w.routes.Keys)
	return w.rollOut(random)
}

func killGateway(w *world, random *rand.Rand) (func() error, error) {
	r := pick(random, w.replicas)
	r.kill()
	return r.start, nil
}

func terminateGateway(w *world, random *rand.Rand) (func() error, error) {
	r := pick(random, w.replicas)
	return r.start, r.terminate()
}

// upgrade replaces the replicas by the released gateway, one at a time, and then upgrades them.
func upgrade(w *world, _ *rand.Rand) (func() error, error) {
	w.upgrading.Store(true)
	defer w.upgrading.Store(false)
	for _, binary := range []string{w.dir.scratch(releasedBinary), w.gateway} {
		for _, r := range w.replicas {
			r.binary = binary
			if err := errors.Join(r.terminate(), w.save(r), r.start()); err != nil {
				return nil, err
			}
			took, err := w.awaitService(patience)
			if err != nil {
				return nil, err
			}
			w.limit("serving after a replica was replaced", took, maxRecovery)
		}
	}
	return itself, nil
}

// blockLog stops reading a gateway's log, fills the pipe, and expects the gateway to serve on.
func blockLog(w *world, random *rand.Rand) (func() error, error) {
	r := pick(random, w.replicas)
	r.log.block()
	err := r.makeNoise()
	if err == nil {
		_, err = w.awaitService(maxRecovery)
	}
	if err != nil {
		w.breach(fmt.Errorf("while nobody read its log: %w", err))
	}
	return r.log.unblock, nil
}
