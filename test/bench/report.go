package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// figure is something that a trial may measure, with its unit.
type figure string

const (
	inRate     figure = "in/s"
	inCPU      figure = "in CPU µs"
	inMemory   figure = "in MiB"
	outRate    figure = "out/s"
	outCPU     figure = "out CPU µs"
	outMemory  figure = "out MiB"
	p50        figure = "p50 ms"
	p99        figure = "p99 ms"
	idleCPU    figure = "idle CPU %"
	reload     figure = "reload ms"
	overloaded figure = "overloaded"

	inAllocations  figure = "in allocs"
	inBytes        figure = "in B"
	inReads        figure = "in reads"
	inWrites       figure = "in writes"
	outAllocations figure = "out allocs"
	outBytes       figure = "out B"
	outReads       figure = "out reads"
	outWrites      figure = "out writes"

	traceByID          figure = "trace by id ms"
	traceByCorrelation figure = "trace by correlation ms"
	traceMemory        figure = "trace MiB"

	worst             figure = "max ms"
	arrivals          figure = "arrived"
	early             figure = "early"
	waiting           figure = "waiting"
	emptyMemory       figure = "MiB with none waiting"
	publisherMemory   figure = "MiB after publishing"
	freshMemory       figure = "MiB of a fresh replica"
	emptyBrokerMemory figure = "broker MiB with none waiting"
	brokerMemory      figure = "broker MiB"

	deliveredRate figure = "delivered/s"
	replayTime    figure = "replay ms"
	total         figure = "total"
	scanned       figure = "scanned"
)

var columns = []figure{
	inRate, inCPU, inMemory, inAllocations, inBytes, inReads, inWrites,
	outRate, outCPU, outMemory, outAllocations, outBytes, outReads, outWrites,
	p50, p99, worst, idleCPU, reload, overloaded, traceByID, traceByCorrelation, traceMemory,
	arrivals, early, waiting, emptyMemory, publisherMemory, freshMemory, emptyBrokerMemory, brokerMemory, deliveredRate, replayTime, total, scanned,
}

type figures map[figure]float64

func (f figures) String() string {
	var parts []string
	for _, column := range columns {
		if value, ok := f[column]; ok {
			parts = append(parts, number(value)+" "+string(column))
		}
	}
	return strings.Join(parts, ", ")
}

func number(value float64) string {
	switch {
	case value < 5:
		return fmt.Sprintf("%.2f", value)
	case value < 20:
		return fmt.Sprintf("%.1f", value)
	default:
		return fmt.Sprintf("%.0f", value)
	}
}

// results holds each scenario's rounds.
type results map[string][]figures

// sorted returns nil for what was not measured.
func (r results) sorted(scenario string, f figure) (values []float64) {
	for _, round := range r[scenario] {
		if value, ok := round[f]; ok {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

// comparison sets one of the gateway's figures against the best of a peer's, or of a baseline's.
type comparison struct {
	name, ours, theirs string // theirs is a prefix
	figure             figure
	best               func([]float64) float64
}

var comparisons = []comparison{
	{"publish rate / Bento's", "peers/gateway", "peers/bento", inRate, slices.Max[[]float64]},
	{"publish CPU / Bento's", "peers/gateway", "peers/bento", inCPU, slices.Min[[]float64]},
	{"batch rate / Bento's single publishes", "peers/gateway-batches", "peers/bento", inRate, slices.Max[[]float64]},
	{"batch rate / a bare client's", "peers/gateway-batches", "peers/bare", inRate, slices.Max[[]float64]},
	{"delivery rate / Bento's", "peers/gateway", "peers/bento", outRate, slices.Max[[]float64]},
	{"delivery CPU / Bento's", "peers/gateway", "peers/bento", outCPU, slices.Min[[]float64]},
	{"p99 latency / Bento's", "peers/gateway-paced", "peers/bento", p99, slices.Min[[]float64]},
	{"batched delivery rate / Bento's", "batched/gateway", "batched/bento", outRate, slices.Max[[]float64]},
	{"batched delivery rate / Bento's, both at prefetch 6500", "batched/gateway-wide", "batched/bento", outRate, slices.Max[[]float64]},
	{"batched delivery CPU / Bento's", "batched/gateway", "batched/bento", outCPU, slices.Min[[]float64]},
	{"delivery rate over HTTPS and HTTP/1.1 / Bento's", "https/1-gateway", "https/1-bento", outRate, slices.Max[[]float64]},
	{"delivery CPU over HTTPS and HTTP/1.1 / Bento's", "https/1-gateway", "https/1-bento", outCPU, slices.Min[[]float64]},
	{"delivery rate over HTTPS and HTTP/2 / Bento's", "https/2-gateway", "https/2-bento", outRate, slices.Max[[]float64]},
	{"delivery CPU over HTTPS and HTTP/2 / Bento's", "https/2-gateway", "https/2-bento", outCPU, slices.Min[[]float64]},
	{"publish rate with a JWT / with a static token (target: at least 0.9)", "features/jwt", "features/token", inRate, slices.Max[[]float64]},
	{"delivery rate from an external queue / from an own one", "features/external", "features/none", outRate, slices.Max[[]float64]},
	{"batched delivery rate / single deliveries' (target: at least 2.5)", "features/batch", "features/none", outRate, slices.Max[[]float64]},
	{"batched delivery rate / a bare consumer's, both at prefetch 256 (target: at least 0.6)", "features/batch", "features/bare-consumer-256", outRate, slices.Max[[]float64]},
	{"batched delivery rate at prefetch 6500 / single deliveries'", "features/batch-wide", "features/none", outRate, slices.Max[[]float64]},
	{"batched delivery rate / a bare consumer's, both at prefetch 6500", "features/batch-wide", "features/bare-consumer-6500", outRate, slices.Max[[]float64]},
	{"transformed delivery rate / plain deliveries' (target: at least 0.6)", "features/transform", "features/none", outRate, slices.Max[[]float64]},
	{"publish rate with history / without (target: at least 0.9)", "history/on-single", "history/off-single", inRate, slices.Max[[]float64]},
	{"delivery rate with history / without (target: at least 0.9)", "history/on-single", "history/off-single", outRate, slices.Max[[]float64]},
	{"batch rate with history / without (target: at least 0.9)", "history/on-batches", "history/off-batches", inRate, slices.Max[[]float64]},
	{"batched delivery rate with history / without (target: at least 0.9)", "history/on-batches", "history/off-batches", outRate, slices.Max[[]float64]},
	{"delayed publish rate / plain publishes' (target: at least 0.7)", "delay/rate-delayed", "delay/rate-plain", inRate, slices.Max[[]float64]},
}

// ratios pairs the rounds, since the machine's speed drifts between them. Among a peer's
// settings it takes the one with the best median. It returns nil if either side is missing.
func (r results) ratios(c comparison) (sorted []float64) {
	byMedian := map[float64]string{}
	for scenario := range r {
		if values := r.sorted(scenario, c.figure); values != nil && strings.HasPrefix(scenario, c.theirs) {
			byMedian[median(values)] = scenario
		}
	}
	if r.sorted(c.ours, c.figure) == nil || len(byMedian) == 0 {
		return nil
	}
	for round, theirs := range r[byMedian[c.best(slices.Collect(maps.Keys(byMedian)))]] {
		sorted = append(sorted, r[c.ours][round][c.figure]/theirs[c.figure])
	}
	slices.Sort(sorted)
	return sorted
}

func (r results) print(to io.Writer, order []scenario) {
	table := tabwriter.NewWriter(to, 0, 0, 3, ' ', 0)
	defer table.Flush()
	for _, s := range order {
		fmt.Fprint(table, s.name)
		for _, column := range columns {
			if values := r.sorted(s.name, column); values != nil {
				fmt.Fprintf(table, "\t%s %s (%s to %s)", number(median(values)), column, number(values[0]), number(slices.Max(values)))
			}
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table)
	for _, c := range comparisons {
		if ratios := r.ratios(c); ratios != nil {
			fmt.Fprintf(table, "%s\t%.2f (%.2f to %.2f)\n", c.name, median(ratios), ratios[0], slices.Max(ratios))
		}
	}
}
