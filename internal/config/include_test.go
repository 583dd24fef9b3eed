package config

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hopgate/hopgate/internal/model"
)

// BenchmarkLoadIncluded loads 200 files, with 1,000 messages and 1,000 subscriptions on one exchange.
func BenchmarkLoadIncluded(b *testing.B) {
	dir := b.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	write("routes.yaml", "broker: {url: 'memory://'}\ninclude: team-*.yaml\nencryption: {all: {keys: {k1: '${KEY}'}}}")
	for team := range 200 {
		messages, subscriptions := "messages:\n", "subscriptions:\n"
		for n := range 5 {
			messages += fmt.Sprintf("  t%d.m%d: {encryption: all, exchange: events}\n", team, n)
			subscriptions += fmt.Sprintf("  t%d-s%d: {messages: t%[1]d.*, url: 'https://hooks.invalid', filter: body.n > %[2]d}\n", team, n)
		}
		write(fmt.Sprintf("team-%d.yaml", team), messages+subscriptions)
	}
	for b.Loop() {
		routes, err := Load(filepath.Join(dir, "routes.yaml"), Options{StandIns: true})
		if err != nil || len(routes.Subscriptions) != 1000 {
			b.Fatal(err)
		}
	}
}

func TestAGlobPassesOverASourcesCredential(t *testing.T) {
	routes, err := Parse(filepath.Join(t.TempDir(), "routes.yaml"), `
broker: {url: "memory://"}
messages: {github: {encryption: plaintext, encryption_reason: public, headers: [x-hub-*], source: {provider: github, secret: s}}}`, Options{})
	if err != nil {
		t.Fatal(err)
	}
	github := routes.Messages["github"]
	carried := model.CarriedOf(github, map[string]bool{"X-Hub-Signature": true, "X-Hub-Signature-256": true, "X-Hub-Other": true})
	if got := fmt.Sprint(carried[len(github.HeaderNames):]); got != "[x-hub-other]" {
		t.Errorf("got %s", got)
	}
}
