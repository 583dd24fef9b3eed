// Command bench measures the built gateway in both directions, beside a bare
// AMQP client, on a private RabbitMQ node. It reads /proc, so it needs Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/hopgate/hopgate/internal/rabbittest"
	"github.com/hopgate/hopgate/internal/testkit"
)

// inFlight is the number of connections in, of webhook calls out, and of the
// bare client's unconfirmed messages.
const inFlight = 64

// bench is what the scenarios share.
type bench struct {
	binary   string
	messages int
	body     []byte
	dir      string
	admin    string // every gateway's address for that
	node     *rabbittest.Node
	redis    *testkit.Redis
	env      []string // of the current scenario's gateways
}

func main() {
	b := &bench{admin: testkit.Loopback(testkit.FreePort())}
	flag.StringVar(&b.binary, "gateway", "bin/gateway", "the built `binary`")
	flag.IntVar(&b.messages, "messages", 40_000, "how many messages each scenario sends")
	size := flag.Int("size", 1024, "the size of a message in `bytes`")
	only := flag.String("only", "", "run the scenarios whose name matches this `pattern`")
	flag.Parse()
	b.messages -= b.messages % 100 // whole batches
	b.body = sampleBody(*size)
	if err := b.run(regexp.MustCompile(*only)); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(only *regexp.Regexp) (err error) {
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

	fmt.Printf("RabbitMQ %s, %d cores, %d messages of %d bytes, %d in flight\n\n", b.node.Version, runtime.NumCPU(), b.messages, len(b.body), inFlight)
	fmt.Printf("%-14s %10s %7s %5s   %10s %7s %5s\n", "", "publish/s", "CPU µs", "MiB", "deliver/s", "CPU µs", "MiB")
	for _, s := range scenarios {
		if !only.MatchString(s.name) {
			continue
		}
		in, out, err := s.run(b, s.name)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Printf("%-14s %s   %s\n", s.name, in, out)
	}
	return nil
}

// ids starts a body, and takes as many bytes whatever its numbers are.
const ids = `{"order_id":1%018d,"customer":"c%03d"`

// appendBody gives each order an id of its own, and one of 1,000 customers at random.
func (b *bench) appendBody(to []byte, n int) []byte {
	start := len(to)
	to = fmt.Appendf(to, ids, n, rand.IntN(1000))
	return append(to, b.body[len(to)-start:]...)
}

// sampleBody is an order of about so many bytes, with the mix of values that real ones have.
func sampleBody(size int) []byte {
	const item = `{"sku":"A-1042","name":"Espresso cup, white","quantity":2,"price":12.5,"gift":false}`
	head := fmt.Sprintf(ids, 0, 0) + `,"region":"eu","items":[` + strings.Repeat(item+",", max(size/len(item)-3, 0)) + item + `],"note":"`
	return []byte(head + strings.Repeat("x", max(size-len(head)-3, 0)) + "\"}\n")
}
