package main

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// maxOutage is how soon after a partition's start every gateway must serve again.
	maxOutage = 20 * time.Second
	// longestPartition is when a partition heals although a gateway does not serve.
	longestPartition = 45 * time.Second
	// lasting is the age from which a connection is taken for more than a brief check.
	lasting = 500 * time.Millisecond
)

// partition cuts a node off from its peers until both gateways serve without it.
func partition(choose func(*world, *rand.Rand) (node int, err error)) injection {
	return func(w *world, random *rand.Rand) (func() error, error) {
		i, err := choose(w, random)
		if err != nil {
			return nil, err
		}
		lapsed, err := w.cluster.WatchLeaders() // or the majority may elect no leader, and no client could serve
		if err != nil {
			return nil, err
		}
		w.lapsedWatches += lapsed
		leadsStream, err := streamLeader(w, random)
		if err != nil {
			return nil, err
		}
		// RabbitMQ 4.2 has each new channel ask the first node about the stream, even if that is cut off.
		flowing, mayStopStream := w.flowing, i == leadsStream || i == 0
		if mayStopStream {
			flowing = w.flowingWithoutStream
		}
		node, connections := w.cluster[i], w.routes.Proxies[i].Open(lasting)
		heal := func() error { return w.cluster.Heal(node) }
		began := time.Now()
		if err := w.cluster.CutOff(node); err != nil {
			return heal, err
		}
		since := w.markNewMessages() // these cannot have been on their way already
		unserved := await(longestPartition, w.everyReplica(func(r *replica) error { return errors.Join(flowing(since, r), r.ready()) }))
		took := time.Since(began)
		log.Printf("%s, with %d connections, has been cut off for %.1f s", node.Name, connections, took.Seconds())
		w.limit("serving after the start of "+w.round, took, maxOutage)
		w.breach(unserved)
		w.partitionsEnded++
		if w.orderedFlowing(since) != nil {
			w.orderedStalls++
		}
		if mayStopStream {
			w.checkRetainedFlowsOrIsRefused(since, began)
		}
		return heal, nil
	}
}

// checkRetainedFlowsOrIsRefused is for a partition that may stop the stream for a minute.
func (w *world) checkRetainedFlowsOrIsRefused(since mark, began time.Time) {
	w.breach(await(maxUnnoticed, w.everyReplica(func(r *replica) error {
		if w.flowing(since, r) == nil {
			return nil
		}
		return w.refusingRetained(since, r)
	})))
	if w.everyReplica(func(r *replica) error { return w.flowing(since, r) })() != nil {
		w.limit("refusing the retained message after a partition has stopped its stream", time.Since(began), maxUnnoticed)
	}
}

// restartCrashedNodes does what an operator must when the end of a partition has crashed a node's
// write-ahead log, as it can on RabbitMQ 4.2: that node's copies of queues may never catch up.
// It fails after a restart, since the cluster is not yet whole.
func (w *world) restartCrashedNodes() error {
	for _, node := range w.cluster {
		crashed, err := node.WALCrashed()
		if err != nil {
			return err
		}
		if crashed {
			log.Printf("the write-ahead log of %s has crashed, so the node restarts", node.Name)
			w.walCrashes++
			node.Kill()
			return errors.Join(node.Start(), fmt.Errorf("%s has just restarted", node.Name))
		}
	}
	return nil
}

// usedNode returns the node at the other end of one of the gateways' connections.
func usedNode(w *world, random *rand.Rand) (node int, err error) {
	order := random.Perm(len(w.cluster))
	err = await(patience, func() error {
		for _, node = range order {
			if w.routes.Proxies[node].Open(lasting) > 0 {
				return nil
			}
		}
		return errors.New("no gateway has a lasting connection")
	})
	return node, err
}

func streamLeader(w *world, _ *rand.Rand) (node int, err error) {
	leader, err := w.cluster.StreamLeader(retainedStream)
	return slices.Index(w.cluster, leader), err
}

// unusedNode drives the gateways off the least used node. It makes that node lead a queue,
// or its loss might touch nothing.
func unusedNode(w *world, random *rand.Rand) (node int, err error) {
	for i, proxy := range w.routes.Proxies {
		if proxy.Open(0) < w.routes.Proxies[node].Open(0) {
			node = i
		}
	}
	proxy, queue := w.routes.Proxies[node], pick(random, consumed)
	proxy.Refuse(true)
	defer proxy.Refuse(false)
	proxy.Cut()
	err = await(patience, func() error {
		if leader, err := w.cluster.Leader(queue); err != nil || leader == w.cluster[node] {
			return err
		}
		return errors.Join(fmt.Errorf("%s has another leader", queue), w.cluster[node].Lead(queue))
	})
	if err == nil {
		_, err = w.awaitService(patience)
	}
	return node, err
}
