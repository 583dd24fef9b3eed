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
	"order": {"billing", "once"}, "step": {"ordered"}, "event": {"archive"}, "tick": {bystander},
	// Another program puts these straight into a queue.
	unreadable + "billing": {"billing"}, unreadable + "ordered": {"ordered"}, unreadable + "archive": {"archive"},
}

const (
	bystander  = "bystander"
	unreadable = "unreadable in "
)

var (
	kinds  = []string{"order", "step", "event", "tick"}
	queues = []string{"billing", "once", "ordered", "archive", bystander}
	// victims are the queues that a fault may single out.
	victims = []string{"billing", "ordered", "archive"}
)

// routes is what the template is filled with.
type routes struct {
	Proxies        []*testkit.Proxy
	Topology       string
	Redis, Webhook string
	Keys           []string
	Active         int
	Concurrency    int
	SecondTier     time.Duration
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
