package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/hopgate/hopgate/test/testkit"
)

// holdings are what a gateway could leak, with how much each varies at rest without a leak.
var holdings = []struct {
	metric      string
	unit, slack float64
}{
	{"go_goroutines", 1, 4},
	{"process_open_fds", 1, 10},               // Redis's pool stays open
	{"go_memstats_next_gc_bytes", 1 << 20, 8}, // twice the live heap
	{"process_resident_memory_bytes", 1 << 20, 16},
}

// runSoak compares the gateways at rest, after a warm-up and after the soak.
func (c *campaign) runSoak() error {
	var samples [2][]map[string]float64
	for i, length := range []time.Duration{c.soak / 20, c.soak} {
		began := time.Now()
		err := c.fight(func() bool { return time.Since(began) >= length && (i == 0 || c.partitionsEnded >= c.partitions) })
		if err == nil {
			samples[i], err = c.sampleAtRest()
		}
		if err != nil {
			return err
		}
	}
	var leaks error
	for n := range c.replicas {
		for _, h := range holdings {
			before, after := samples[0][n][h.metric]/h.unit, samples[1][n][h.metric]/h.unit
			c.holdings += fmt.Sprintf("replica %d: %s %.0f, then %.0f\n", n, h.metric, before, after)
			if before == 0 || after > before+h.slack {
				leaks = errors.Join(leaks, fmt.Errorf("replica %d: %s is missing, or has grown", n, h.metric))
			}
		}
	}
	return leaks
}

// sampleAtRest leaves out the idle connections and channels, whose number is chance. Idle
// channels stay for 5 minutes, so it has the gateways connect to the broker afresh.
func (c *campaign) sampleAtRest() (samples []map[string]float64, err error) {
	for _, proxy := range c.routes.Proxies {
		proxy.Cut()
	}
	time.Sleep(3 * time.Second) // past the last tier
	if err := await(patience, c.everyReplica((*replica).healthy)); err != nil {
		return nil, err
	}
	client.CloseIdleConnections()
	probes.CloseIdleConnections()
	c.webhook.CloseClientConnections()
	for _, r := range c.replicas {
		sample, err := lowestMetrics(r)
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

// lowestMetrics looks several times, since a gateway's own checks come and go.
func lowestMetrics(r *replica) (lowest map[string]float64, err error) {
	for range 5 {
		time.Sleep(400 * time.Millisecond)
		sample, err := testkit.Metrics(r.admin)
		if err != nil {
			return nil, err
		}
		for name, value := range lowest {
			sample[name] = min(sample[name], value)
		}
		lowest = sample
	}
	return lowest, nil
}
