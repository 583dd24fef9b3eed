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
	// maxRecovery is how soon after a round's end every gateway must serve again.
	maxRecovery = 10 * time.Second
	// missedHeartbeats is how long a gateway takes to notice a silent connection, by default.
	missedHeartbeats = 15 * time.Second
)

type campaign struct {
	*world
	schedule         *schedule
	random           *rand.Rand
	began            time.Time
	injected, rounds int

	localRounds int
	spared      disturbance // of the bystander, in those rounds
	holdings    string      // the outcome of a soak
}

func newCampaign(w *world) *campaign {
	return &campaign{world: w, schedule: newSchedule(w.plan), random: rand.New(rand.NewPCG(w.seed, 1)), began: time.Now()}
}

func (c *campaign) run() error {
	if err := await(patience, c.everyReplica((*replica).healthy)); err != nil {
		return err
	}
	if err := c.restartCrashedNodes(); err != nil { // its first call learns what to compare with
		return err
	}
	if c.soak > 0 {
		return c.runSoak()
	}
	return c.fight(func() bool {
		_, accepted := c.ledger.size()
		return c.injected >= c.faults && c.partitionsEnded >= c.partitions && accepted >= c.messages
	})
}

// fight runs rounds under load until that is enough, and then lets everything come to rest.
func (c *campaign) fight(enough func() bool) (err error) {
	c.receiver.set(flaky)
	stop := c.startLoad()
	c.watch.setLoad(true)
	for err == nil && !enough() {
		if time.Since(c.began) > c.lastRound() {
			err = errors.New("the time limit leaves no room for the remaining rounds")
		} else if err = c.play(c.schedule.next()); err != nil {
			err = fmt.Errorf("%s: %w", c.round, err)
			log.Print(err)
		}
	}
	c.watch.setLoad(false)
	stop()
	return errors.Join(err, c.drain())
}

func (c *campaign) play(r round) error {
	c.round = r.String()
	if err := c.awaitSteady(); err != nil {
		return err
	}
	start := c.markNewMessages()
	c.watch.open(start)
	err := c.harm(r)
	if err != nil {
		return err
	}
	ended := mark{at: time.Now()}
	recovery, err := c.awaitService(patience)
	if slices.ContainsFunc(r, func(f fault) bool { return f.is(silent) }) {
		c.limit("serving after a round with silent connections", recovery, missedHeartbeats+maxRecovery)
	} else {
		c.limit("serving after a round's end", recovery, maxRecovery)
	}
	if err == nil {
		err = c.awaitWhole(ended)
	}
	borne, _ := c.watch.read()
	c.rounds++
	_, accepted := c.ledger.size()
	log.Printf("%4d faults %8d accepted  round %4.1f s  serving after %4.1f s  bystander %4.1f s %3d duplicates  %s",
		c.injected, accepted, time.Since(start.at).Seconds(), recovery.Seconds(), borne.gap.Seconds(), borne.duplicates, r)
	if r.sparesBystander() {
		c.judgeBystander(borne)
	}
	return err
}

func (c *campaign) judgeBystander(borne disturbance) {
	c.localRounds++
	c.spared.add(borne)
	if borne.gap >= maxGap || borne.duplicates > 0 {
		c.breach(fmt.Errorf("the bystander had %s", borne))
	}
}

// harm ends its faults even after an error, or the audit would take what they hold up for lost.
func (c *campaign) harm(r round) (err error) {
	for _, f := range r {
		began := time.Now()
		end, failure := f.inject(c.world, c.random)
		logIfLong("injecting "+f.name, began)
		if end != nil {
			defer func() {
				defer logIfLong("ending "+f.name, time.Now())
				err = errors.Join(err, end())
			}()
		}
		if failure != nil {
			return failure
		}
		c.injected++
	}
	lasted := time.After(time.Duration(1000+c.random.IntN(2000)) * time.Millisecond)
	if r[0].is(alone) { // it has lasted until the gateways served
		return nil
	}
	if c.nodes > 1 && isFailover(r) {
		took, err := c.awaitService(patience)
		if err != nil {
			return err
		}
		c.record("serving with a node still down", took)
	}
	<-lasted
	return nil
}

func logIfLong(what string, began time.Time) {
	if took := time.Since(began); took > 20*time.Second {
		log.Printf("%s took %.0f s", what, took.Seconds())
	}
}

// isFailover reports whether a node is down, and nothing else keeps a gateway from serving.
// A frozen node does not count: RabbitMQ itself may wait over a minute for that.
func isFailover(r round) bool {
	hindered := hasTarget(r, theTopology, theResources, theStore, aGateway) || slices.ContainsFunc(r, func(f fault) bool { return f.is(silent) })
	return hasTarget(r, aNode) && r[len(r)-1].name != "leader-sigstop" && !hindered
}

func (c *campaign) String() string {
	_, overall := c.watch.read()
	return fmt.Sprintf(`%d faults, %d of them partitions, in %d rounds, over %s
%sthe bystander, over the whole run: %s
the bystander, in the %d rounds whose faults concern only others: %s
%s`, c.injected, c.partitionsEnded, c.rounds, time.Since(c.began).Round(time.Second),
		c.summary(), overall, c.localRounds, c.spared, c.holdings)
}
