package main

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"text/template"
	"time"

	"github.com/hopgate/hopgate/internal/wire/frame"
	"github.com/hopgate/hopgate/test/testkit"
)

//go:embed routes.tmpl
var routesText string

var routesTemplate = template.Must(template.New("routes").Parse(routesText))

// subscribers mirrors the template. Each subscription's queue has its name.
var subscribers = map[string][]string{
	"order": {"billing", "once", warehouse}, "step": {"ordered", journal}, "event": {"archive"}, "invoice": {external},
	"contact": {crm}, "tick": {bystander},
	// Another program puts these straight into a queue.
	unreadable + "billing": {"billing"}, unreadable + "ordered": {"ordered"}, unreadable + "archive": {"archive"},
	unreadable + external: {external}, unreadable + warehouse: {warehouse}, unreadable + journal: {journal},
}

const (
	bystander  = "bystander"
	unreadable = "unreadable in "
	// external reads a queue that is not the gateways'. Its retries and moved messages go through ownQueue.
	external = "erp"
	ownQueue = "hopgate.gateway." + external

	warehouse = "warehouse" // gets batches, as JSON arrays
	crm       = "crm"       // gets transformed bodies
	journal   = "journal"   // gets ordered batches of transformed bodies, as JSON Lines
)

var (
	kinds  = []string{"order", "step", "event", "invoice", "contact", "tick"}
	queues = []string{"billing", "once", "ordered", "archive", external, warehouse, crm, journal, bystander}
	// consumed are all the queues that the gateways deliver from.
	consumed = append([]string{ownQueue}, queues...)
	// victims are the queues that a fault may single out.
	victims = []string{"billing", "ordered", "archive", external, warehouse, journal}

	ordered     = []string{"ordered", journal}
	batched     = []string{warehouse, journal}
	transformed = []string{crm, journal}
	// unreleased are the subscriptions that the released gateway cannot load.
	unreleased = []string{external, warehouse, crm, journal}
)

func deadLettersOf(subscription string) (queue string) {
	if subscription == external {
		return ownQueue + ".dlq"
	}
	return subscription + ".dlq"
}

// routes is what the template is filled with.
type routes struct {
	Proxies        []*testkit.Proxy
	Topology       string
	Redis, Webhook string
	Secret         string // signs every call
	Keys           []string
	Active         int
	Concurrency    int
	SecondTier     time.Duration
	Released       bool // it is for the released gateway, which knows nothing of external queues, transforms, batches, delays or retain
}

func (r *routes) save(path string) error {
	var text bytes.Buffer
	return errors.Join(routesTemplate.Execute(&text, r), os.WriteFile(path+".new", text.Bytes(), 0o600), os.Rename(path+".new", path))
}

func (r *routes) keyring() frame.Keyring {
	keys := map[string]frame.Key{}
	for i, text := range r.Keys {
		key, _ := base64.StdEncoding.DecodeString(text) // keygen wrote it
		keys[fmt.Sprint("k", i)] = frame.Key(key)
	}
	return frame.Symmetric(keys, "k0", "d2/events")
}
