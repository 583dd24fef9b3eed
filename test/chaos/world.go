package main

import (
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/hopgate/hopgate/internal/auth/keygen"
	"github.com/hopgate/hopgate/test/rabbittest"
	"github.com/hopgate/hopgate/test/testkit"
)

// world is everything that runs. The gateways reach each node through a proxy.
// The supervisor ends it all, once this process has exited.
type world struct {
	plan
	dir folder

	cluster  rabbittest.Cluster
	redis    *testkit.Redis
	routes   routes
	replicas []*replica
	ledger   ledger
	receiver receiver
	webhook  *httptest.Server
	traffic  traffic
	watch    bystanderWatch
	// upgrading stops the delays, since the released gateway ignores their headers.
	upgrading atomic.Bool

	measures
	limited        bool  // whether a policy has set a delivery limit
	unreadableSent []int // the numbers of those that have yet to become dead letters
}

func (w *world) open() (err error) {
	newCluster := rabbittest.NewCluster
	if hasTarget(w.kinds, theCluster) {
		newCluster = rabbittest.NewClusterApart
	}
	if w.cluster, err = newCluster(w.nodes); err != nil {
		return err
	}
	if w.redis, err = testkit.NewRedis(); err != nil {
		return err
	}
	w.receiver.ledger, w.receiver.traffic, w.receiver.watch = &w.ledger, &w.traffic, &w.watch
	secret := keygen.Webhook()
	if w.receiver.verifier, err = standardwebhooks.NewWebhook(secret); err != nil {
		return err
	}
	w.webhook = httptest.NewServer(&w.receiver)
	w.routes = routes{
		Topology: w.topology, Redis: w.redis.URL(), Webhook: w.webhook.URL, Secret: secret,
		Keys: []string{keygen.Symmetric()}, Concurrency: 16, SecondTier: time.Second,
	}
	for _, node := range w.cluster {
		if err := os.Link(node.OutputFile(), w.dir.log(node.Name)); err != nil {
			return err
		}
		proxy, err := testkit.NewProxyTo(node.Addr())
		if err != nil {
			return err
		}
		w.routes.Proxies = append(w.routes.Proxies, proxy)
	}
	if err := w.visit(declareExternal); err != nil {
		return err
	}
	if err := w.applyTopology(); err != nil {
		return err
	}
	for n := range 2 {
		r, err := newReplica(fmt.Sprint("replica", n), w.gateway, w.dir)
		if err != nil {
			return err
		}
		if err := errors.Join(w.save(r), r.start()); err != nil {
			return err
		}
		w.replicas = append(w.replicas, r)
	}
	return nil
}

// save starts each replica's list at another node, as a load balancer would spread them.
func (w *world) save(r *replica) error {
	own := w.routes
	own.Webhook += "/" + r.name
	own.Released = w.runsRelease(r)
	if len(w.replicas) > 0 && r != w.replicas[0] {
		own.Proxies = append(own.Proxies[1:len(own.Proxies):len(own.Proxies)], own.Proxies[0])
	}
	return own.save(r.path + ".yaml")
}

func (w *world) runsRelease(r *replica) bool { return r.binary == w.dir.scratch(releasedBinary) }

// patience is how long a run waits for what must happen, before it gives up.
const patience = 2 * time.Minute

// await polls until check passes. After so long, it returns check's last error.
func await(patience time.Duration, check func() error) error {
	began := time.Now()
	for logged := began; ; {
		err := check()
		if err == nil || time.Since(began) > patience {
			return err
		}
		if time.Since(logged) > 5*time.Second {
			log.Printf("still waiting: %.200s", strings.ReplaceAll(err.Error(), "\n", "; "))
			logged = time.Now()
		}
		time.Sleep(100 * time.Millisecond)
	}
}
