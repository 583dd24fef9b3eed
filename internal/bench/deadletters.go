package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/hopgate/hopgate/internal/keygen"
)

// deadLetters measures two commands: listing in the first columns, and replaying in the second.
func (b *bench) deadLetters(queue string) (list, replay result, err error) {
	b.env = []string{"QUEUE=" + queue, "KEY=" + keygen.Symmetric(), "SECRET=" + keygen.Webhook(), "GATEWAY_BROKER_URL=" + b.node.URL()}
	publisher := fmt.Sprintf(publisherRoutes, "", `keys: {k1: "${KEY}"}`, "exchange_type: fanout")
	path := filepath.Join(b.dir, "dead.yaml")
	err = os.WriteFile(path, fmt.Appendf([]byte(publisher), subscriberRoutes, "http://unused.invalid", inFlight, ""), 0o600)
	if _, applyErr := b.command(path, "topology", "apply"); errors.Join(err, applyErr) != nil {
		return list, replay, errors.Join(err, applyErr)
	}
	b.env = append(b.env, "QUEUE="+queue+".dlx")
	if _, err = b.withGateway(publisher, func(address string) error { return b.post(address, 100) }); err != nil {
		return list, replay, err
	}
	b.env = append(b.env, "QUEUE="+queue)
	if list, err = b.command(path, "dlq", "list", "bench"); err == nil {
		replay, err = b.command(path, "dlq", "replay", "bench", "--all")
	}
	return list, replay, err
}

// command measures a whole run. Its memory is sampled, since nothing is left of it in /proc afterwards.
func (b *bench) command(routes string, args ...string) (result, error) {
	cmd := exec.Command(b.binary, append(args, "-c", routes)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), b.env...), os.Stderr
	r, start := result{messages: b.messages}, time.Now()
	if err := cmd.Start(); err != nil {
		return r, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case err := <-exited:
			r.elapsed, r.cpu = time.Since(start), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
			return r, err
		case <-time.After(20 * time.Millisecond):
			_, peakKiB, _ := usage(cmd.Process.Pid) // it may just have exited
			r.peakKiB = max(r.peakKiB, peakKiB)
		}
	}
}
