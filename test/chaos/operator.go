package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// operate runs one of the gateway's commands on the newest routes. It goes past the proxies,
// whose connections stand for the replicas.
func (w *world) operate(args ...string) error {
	file := w.dir.scratch("operator.yaml")
	if err := w.routes.save(file); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, w.gateway, append(args, "-c", file, "--broker", w.cluster[0].URL())...)
	cmd.Env = append(os.Environ(), "OUTBOX="+w.dir.scratch("operator.outbox"))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("gateway %s: %w\n%s", args, err, output)
	}
	return nil
}

// applyTopology does the operator's part, for gateways that declare nothing.
func (w *world) applyTopology() error {
	if w.topology != "verify" {
		return nil
	}
	return await(time.Minute, func() error { return w.operate("topology", "apply") })
}
