package main

import (
	"errors"
	"flag"
	"regexp"
	"slices"
	"time"
)

// plan is what a run is asked to do. It goes on until it has done all of it.
type plan struct {
	gateway                      string
	seed                         uint64
	nodes                        int
	topology                     string
	faults, partitions, messages int
	rate                         int
	soak, timeout                time.Duration
	sabotage                     string
	kinds                        []fault
}

func parsePlan(flags *flag.FlagSet, args []string) (p plan, err error) {
	flags.StringVar(&p.gateway, "gateway", "bin/gateway", "the built `binary`")
	flags.Uint64Var(&p.seed, "seed", 1, "chooses the faults, their order and their length, and the delays")
	flags.IntVar(&p.nodes, "nodes", 3, "in the cluster")
	flags.StringVar(&p.topology, "topology", "declare", "the gateways' `mode`, declare or verify")
	flags.IntVar(&p.faults, "faults", 20, "inject at least so many, partitions included")
	flags.IntVar(&p.partitions, "partitions", 0, "inject at least so many; needs root")
	flags.IntVar(&p.messages, "messages", 10_000, "have at least so many accepted")
	flags.IntVar(&p.rate, "rate", 800, "messages a second")
	flags.DurationVar(&p.soak, "soak", 0, "keep the same gateways for so long, and compare what they hold before and after")
	flags.DurationVar(&p.timeout, "timeout", 45*time.Minute, "end everything after so long, and fail")
	flags.StringVar(&p.sabotage, "sabotage", "", "build a gateway with this `flaw`, ack, answer, move, release or early, and exit with 0 only if the audit finds it")
	only := flags.String("only", "", "inject the faults whose name matches this `pattern`")
	if err := flags.Parse(args); err != nil {
		return p, err
	}
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return p, err
	}
	p.kinds = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
		unasked := f.target == theCluster && p.partitions == 0 && *only == ""
		return unasked || !pattern.MatchString(f.name) || p.soak > 0 && f.target == aGateway || p.nodes != 3 && f.is(needsThreeNodes)
	})
	return p, p.check()
}

func (p plan) check() error {
	switch {
	case p.topology != "declare" && p.topology != "verify":
		return errors.New("-topology must be declare or verify")
	case len(p.kinds) == 0:
		return errors.New("no fault that this run can inject has such a name")
	case p.partitions > 0 && !hasTarget(p.kinds, theCluster):
		return errors.New("-partitions needs three nodes, and an -only that matches a partition")
	case p.soak+p.soak/20 >= p.lastRound():
		return errors.New("-soak needs a longer -timeout")
	}
	return nil
}

// lastRound is how late a round may start. It leaves time for the audit and the report.
func (p plan) lastRound() time.Duration { return p.timeout - min(p.timeout/5, 2*time.Minute) }
