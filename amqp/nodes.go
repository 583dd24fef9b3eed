package amqp

import (
	"crypto/tls"
	"slices"
	"sync"

	"github.com/hopgate/hopgate/internal/model"
)

// nodes is broker.url and broker.tls as last loaded, and the node to connect to next.
type nodes struct {
	mu         sync.Mutex
	urls       []model.BrokerURL
	tls        *tls.Config
	generation int
	next       int
}

// node is where and how to connect.
type node struct {
	model.BrokerURL
	tls   *tls.Config
	index int
	// generation grows when a reload names other hosts or virtual hosts, which may be another broker.
	generation int
}

func (n *nodes) set(config *model.Broker) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !sameNodes(n.urls, config.URLs) {
		n.generation, n.next = n.generation+1, 0
	}
	n.urls, n.tls = config.URLs, config.TLS
}

// sameNodes compares hosts and virtual hosts.
func sameNodes(a, b []model.BrokerURL) bool {
	return slices.EqualFunc(a, b, func(a, b model.BrokerURL) bool {
		return a.Reveal().Host == b.Reveal().Host && a.Reveal().Path == b.Reveal().Path
	})
}

func (n *nodes) at(index int) node {
	n.mu.Lock()
	defer n.mu.Unlock()
	index %= len(n.urls)
	return node{n.urls[index], n.tls, index, n.generation}
}

func (n *nodes) current() node {
	n.mu.Lock()
	next := n.next
	n.mu.Unlock()
	return n.at(next)
}

func (n *nodes) count() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.urls)
}

// leave goes on to the node after this one, unless another connection has done so already.
func (n *nodes) leave(left node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next == left.index && n.generation == left.generation {
		n.next = (n.next + 1) % len(n.urls)
	}
}

func (n *nodes) choose(chosen node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.next = chosen.index % len(n.urls)
}
