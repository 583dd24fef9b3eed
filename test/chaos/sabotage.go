package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

// flaws are ways of acting without a confirm. Each shows that the audit can fail.
var flaws = map[string]struct{ file, sound, flawed string }{
	"ack":    {"bridge/internal/outbound/republish.go", "err := p.parts.Broker.Publish(ctx, m)[0]", "err := p.parts.Broker.Fire(ctx, m)[0]"},
	"answer": {"bridge/internal/inbound/send.go", "errs := s.broker.Publish(ctx, batch...)", "errs := s.broker.Fire(ctx, batch...)"},
	// This one acknowledges what it should move out of an external queue, so only that subscription loses.
	"move": {"bridge/internal/outbound/settle.go", "case event.Retried, event.Postponed, event.DeadLettered, event.Moved:",
		"case event.Moved: safe = true; case event.Retried, event.Postponed, event.DeadLettered:"},
}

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
