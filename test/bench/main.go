// Command bench measures the built gateway in both directions, beside Bento and a
// bare AMQP client, on a private RabbitMQ node. It reads /proc, so it needs Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"

	"github.com/hopgate/hopgate/test/rabbittest"
	"github.com/hopgate/hopgate/test/testkit"
)

// bench is what the trials of a round share.
type bench struct {
	gateway, bento   string // binaries
	messages, atMost int
	dir              string
	node             *rabbittest.Node
	redis            *testkit.Redis
}

func main() {
	b := &bench{}
	flag.StringVar(&b.gateway, "gateway", "bin/gateway", "the built `binary`")
	flag.StringVar(&b.bento, "bento", "", "a `binary` of Bento to compare with")
	flag.IntVar(&b.messages, "messages", 40_000, "how many messages a scenario sends, unless it is about that")
	flag.IntVar(&b.atMost, "at-most", 0, "send no more messages than this in any scenario, to try it out")
	rounds := flag.Int("rounds", 3, "how often each scenario runs")
	only := flag.String("only", "^peers/", "run the scenarios whose name matches this `pattern`")
	flag.Parse()

	wanted := regexp.MustCompile(*only)
	chosen := slices.DeleteFunc(scenarios, func(s scenario) bool { return !wanted.MatchString(s.name) || isBento(s.name) && b.bento == "" })
	if len(chosen) == 0 || *rounds < 1 {
		log.Fatal("there is nothing to run")
	}
	all := results{}
	for range *rounds {
		// A scenario is slowed by a cold broker, and by what the one before has left it to write.
		order := slices.Clone(chosen)
		rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		if err := b.round(order, all); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("RabbitMQ %s, %d cores; the median of %d rounds (least to most)\n\n", b.node.Version, runtime.NumCPU(), *rounds)
	all.print(os.Stdout, chosen)
}

// round runs each scenario once, on a fresh broker.
func (b *bench) round(order []scenario, all results) (err error) {
	if b.dir, err = os.MkdirTemp("", "hopgate-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.node, err = rabbittest.New(); err != nil {
		return err
	}
	defer b.node.Close()
	if b.redis, err = testkit.NewRedis(); err != nil {
		return err
	}
	defer b.redis.Kill()

	for _, s := range order {
		t := b.newTrial(s)
		if err := s.run(t); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		log.Printf("%-22s %s", s.name, t.figures)
		all[s.name] = append(all[s.name], t.figures)
	}
	return nil
}
