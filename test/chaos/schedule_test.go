package main

import (
	"flag"
	"strings"
	"testing"
)

func planOf(t *testing.T, args string) (plan, error) {
	return parsePlan(flag.NewFlagSet(t.Name(), flag.ContinueOnError), strings.Fields(args))
}

func TestScheduleDealsEveryFaultAndKeepsSomeApart(t *testing.T) {
	p, err := planOf(t, "-faults 150 -partitions 15")
	if err != nil {
		t.Fatal(err)
	}
	s, dealt := newSchedule(p), map[string]int{}
	var rounds, spared int
	for ; s.faultsDealt < p.faults; rounds++ {
		r := s.next()
		for _, f := range r {
			dealt[f.name]++
			if f.is(alone) && len(r) > 1 || f.is(ownsBroker) && !r.sparesBystander() {
				t.Errorf("%s shares the round %s", f.name, r)
			}
		}
		if r.sparesBystander() {
			spared++
		}
	}
	if dealt["rolling-restart"] >= dealt["reload"] {
		t.Errorf("a slow fault comes as often as a quick one: %v", dealt)
	}
	if len(dealt) != len(faults) || s.partitionsDealt != p.partitions || spared < rounds/3 {
		t.Errorf("%d rounds, of which %d spare the bystander, dealt %v", rounds, spared, dealt)
	}
}

func TestOnlyARunThatAsksForPartitionsHasThem(t *testing.T) {
	for args, want := range map[string]bool{"": false, "-only cut": false, "-only partition": true, "-partitions 1": true} {
		if p, err := planOf(t, args); err != nil || hasTarget(p.kinds, theCluster) != want {
			t.Errorf("%q: want partitions to be %t; the error is %v", args, want, err)
		}
	}
}

func TestImpossiblePlansAreRefused(t *testing.T) {
	for _, args := range []string{"-partitions 1 -nodes 1", "-partitions 1 -only reload", "-only nothing", "-only (", "-topology own", "-soak 1h"} {
		if _, err := planOf(t, args); err == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}
