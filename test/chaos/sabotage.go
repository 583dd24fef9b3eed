package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

// flaws are ways of acting without a confirm, or too soon. Each shows that the audit can fail.
var flaws = map[string]struct {
	file, sound, flawed string
	evidence            func(findings) []string
}{
	"ack":    {"bridge/internal/outbound/republish.go", "err := p.parts.Broker.Publish(ctx, m)[0]", "err := p.parts.Broker.Fire(ctx, m)[0]", anyLost},
	"answer": {"bridge/internal/inbound/send.go", "return s.broker.Publish(ctx, batch...)", "return s.broker.Fire(ctx, batch...)", anyLost},
	// This one acknowledges what it should move out of an external queue, so only that subscription loses.
	"move": {"bridge/internal/outbound/settle.go", "case event.Retried, event.Postponed, event.DeadLettered, event.Moved:",
		"case event.Moved: safe = true; case event.Retried, event.Postponed, event.DeadLettered:", anyLost},
	// This one acknowledges a due message whether or not its queues have taken it.
	"release": {"bridge/internal/inbound/lane.go", "case d.mayGoUnrouted(err):",
		"case true:", func(found findings) []string { return found.lostDelayed }},
	// This one answers with the right deliver_at, and publishes at once.
	"early": {"bridge/internal/inbound/send.go", "if !slices.ContainsFunc(batch, (*wire.Message).IsDelayed) {",
		"if true {", func(found findings) []string { return found.early }},
}

func anyLost(found findings) []string { return found.lost }

// buildFlawed leaves the checkout, in which it must run, as it is.
func buildFlawed(ctx context.Context, s *supervisor, name string) error {
	flaw := flaws[name]
	source, err := os.ReadFile(flaw.file)
	if err != nil || !strings.Contains(string(source), flaw.sound) {
		return errors.Join(fmt.Errorf("there is no place for the flaw %q", name), err)
	}
	flawed, overlay := s.dir.scratch("flawed.go"), s.dir.scratch("overlay.json")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{flaw.file: flawed}})
	if err := errors.Join(err,
		os.WriteFile(flawed, []byte(strings.Replace(string(source), flaw.sound, flaw.flawed, 1)), 0o600),
		os.WriteFile(overlay, replacements, 0o600),
	); err != nil {
		return err
	}
	return s.run(ctx, "", "go", "build", "-overlay", overlay, "-o", s.dir.scratch(flawedBinary), "./cmd/gateway")
}
