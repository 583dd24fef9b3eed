package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/auth/keygen"
	"github.com/hopgate/hopgate/test/testkit"
)

// inFlight is the usual number of connections in, and of webhook calls out.
const inFlight = 64

// trial is one run of a scenario, on a queue of its own.
type trial struct {
	*bench
	workload
	figures figures

	messages       int
	queue          string
	body           []byte
	address, admin string
	env            []string
	tokens         []string // which the requests send in turn

	delayOf   func(turn int) time.Duration              // nil if the requests ask for none
	onDelayed func(turn int, sent, deliverAt time.Time) // may be nil
}

func (b *bench) newTrial(s scenario) *trial {
	t := &trial{bench: b, workload: s.workload, figures: figures{}, queue: strings.ReplaceAll(s.name, "/", "-")}
	t.batch, t.kinds, t.connections = max(t.batch, 1), max(t.kinds, 1), cmp.Or(t.connections, inFlight)
	t.messages = min(cmp.Or(s.messages, b.messages), cmp.Or(b.atMost, math.MaxInt)) / t.batch * t.batch
	t.body = sampleBody(cmp.Or(t.size, 1<<10))
	t.address, t.admin = testkit.Loopback(testkit.FreePort()), testkit.Loopback(testkit.FreePort())
	_, private := keygen.Sealed()
	t.env = append(os.Environ(), "QUEUE="+t.queue, "GATEWAY_BROKER_URL="+b.node.URL(), "REDIS="+b.redis.URL(),
		"KEY="+keygen.Symmetric(), "PRIVATE_KEY="+private, "SECRET="+keygen.Webhook())
	return t
}

func (t *trial) path(name string) string { return filepath.Join(t.dir, name) }

// program is a bridge between HTTP and RabbitMQ.
type program interface {
	declare(*trial) error
	// filler takes batches, and queues what this program can deliver.
	filler() gateway
	// command publishes what is posted and, if it is given a webhook, delivers to it.
	command(t *trial, webhook string) (cmd *exec.Cmd, readyPath string, err error)
}

// with runs work beside a program that is ready.
func (t *trial) with(p program, webhook string, work func(pid int) error) (err error) {
	cmd, readyPath, err := p.command(t, webhook)
	if err != nil {
		return err
	}
	cmd.Env, cmd.Stderr = t.env, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cmd.Process.Signal(os.Interrupt), cmd.Wait()) }()
	if err := poll(func() bool { return testkit.Answers("http://"+t.address+readyPath) == nil }); err != nil {
		return err
	}
	return work(cmd.Process.Pid)
}

// patience ends a trial that is stuck.
const patience = 15 * time.Minute

func poll(done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the program is stuck")
		}
	}
	return nil
}

// throughput fills the queue with one process, and empties it with another.
func throughput(p program) func(*trial) error {
	return func(t *trial) error {
		if err := t.fill(p); err != nil {
			return err
		}
		return t.empty(p)
	}
}

// deliveries measures only the way out, and fills the queue in the quickest way.
func deliveries(p program) func(*trial) error {
	return func(t *trial) error {
		if err := t.fill(p.filler()); err != nil {
			return err
		}
		clear(t.figures)
		return t.empty(p)
	}
}

func (t *trial) fill(p program) error {
	if err := p.declare(t); err != nil {
		return err
	}
	return t.with(p, "", func(pid int) error { return t.measure(in, pid, t.flood) })
}

func (t *trial) empty(p program) error {
	secure, err := t.webhookTLS()
	if err != nil {
		return err
	}
	hook, err := newSinkOver(secure, t.messages, func([]byte) { time.Sleep(t.delay) })
	if err != nil {
		return err
	}
	defer hook.close()
	return t.with(p, hook.url, func(pid int) error { return t.measure(out, pid, hook.await) })
}

// webhookTLS returns nil unless the workload has a protocol. The programs then trust its authority.
func (t *trial) webhookTLS() (*tls.Config, error) {
	if t.protocol == "" {
		return nil, nil
	}
	files, err := testkit.WriteCertificates(t.dir)
	if err != nil {
		return nil, err
	}
	t.env = append(t.env, "SSL_CERT_FILE="+files.CA)
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	return &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{t.protocol}}, err
}

// pace is the messages a second at which latency is measured.
const pace = 1000

// latency times each message from when it is due to be posted until its webhook has read it.
func latency(p program) func(*trial) error {
	return func(t *trial) error {
		began := time.Now()
		sent, arrived := make([]time.Duration, t.messages), make([]time.Duration, t.messages)
		hook, err := newSink(t.messages, func(body []byte) { arrived[numberOf(body)] = time.Since(began) })
		if err := errors.Join(err, p.declare(t)); err != nil {
			return err
		}
		defer hook.close()
		err = t.with(p, hook.url, func(int) error {
			hook.open()
			if err := t.trickle(func(n int) { sent[n] = time.Since(began) }); err != nil {
				return err
			}
			return hook.await()
		})
		if err != nil {
			return err
		}
		for n := range arrived {
			arrived[n] -= sent[n]
		}
		warm := slices.Sorted(slices.Values(arrived[pace:]))
		t.figures[p50], t.figures[p99] = warm[len(warm)/2].Seconds()*1e3, warm[len(warm)*99/100].Seconds()*1e3
		return nil
	}
}
