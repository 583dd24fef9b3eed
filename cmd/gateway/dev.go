package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/hopgate/hopgate"
	"github.com/hopgate/hopgate/cmd/gateway/internal/receiver"
	"github.com/hopgate/hopgate/internal/app"
	"github.com/hopgate/hopgate/internal/auth/keygen"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
)

func devCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Try the gateway, with nothing installed",
		Long: `Run the routes file, or else the built-in example, on a broker in memory.
Stores and unset secrets are throwaway ones, and deliveries to ` + config.DevReceiver + ` are printed.`,
		Example: "  gateway dev",
		Args:    cobra.NoArgs,
	}
	file, logger := addRoutesFlags(cmd), addLogFlag(cmd)
	file.addListenerFlags(cmd)
	address := model.Address(config.DevReceiver)
	cmd.Flags().TextVar(&address, "receiver", address, "the `address` of the printing receiver; webhooks for the default one follow it")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		box := sandbox{path: file.path, explicit: cmd.Flags().Changed("config"), token: keygen.Token(), receiver: string(address)}
		if box.dir, err = os.MkdirTemp("", "hopgate-dev-"); err != nil {
			return err
		}
		defer os.RemoveAll(box.dir)
		listener, url, listenErr := app.Listen(address, nil)
		notice := fmt.Sprintf("Deliveries are not printed, and go to whatever is on %s (%v).", address, listenErr)
		if listenErr == nil {
			defer listener.Close()
			box.receiver, notice = listener.Addr().String(), "Deliveries to "+url+" are printed below."
		}
		file.overrides["broker.url"] = config.Override{Source: "gateway dev", Value: "memory://"}
		watcher := config.NewWatcher(file.standInOptions(), box.load)
		routes, err := watcher.Load()
		if err != nil {
			return err
		}

		detachStreams(cmd)
		log, out := logger(), cmd.OutOrStdout()
		workers, ctx := errgroup.WithContext(cmd.Context())
		if listenErr == nil {
			workers.Go(func() error {
				return app.Serve(ctx, listener, &receiver.Receiver{Out: out, Status: http.StatusNoContent}, time.Second, log)
			})
		}
		workers.Go(func() error {
			return serve(ctx, routes, watcher, log, func(gateway *app.App) {
				if gateway.AdminURL != "" {
					notice += " The console is at " + gateway.AdminURL + "."
				}
				hint := "No other program can reach it, so add a message to fill an external queue."
				if len(routes.Messages) > 0 {
					hint = "In another terminal, try:\n\n  " + sampleCurl(routes, gateway.URL, box.token)
				}
				fmt.Fprintf(out, "Hopgate is running on a broker in memory. %s\n\n%s Ctrl-C stops it.\n\n", hint, notice)
			})
		})
		return workers.Wait()
	}
	return cmd
}

// sandbox loads routes for "gateway dev", with temporary stores in place of the real ones.
type sandbox struct {
	path     string
	explicit bool // the user gave the path, so the file must exist
	dir      string
	token    string // belongs to an added client, so that no real token is printed
	receiver string
}

func (s *sandbox) load(options config.Options) (*model.Routes, error) {
	routes, err := config.Load(s.path, options)
	if errors.Is(err, fs.ErrNotExist) && !s.explicit {
		routes, err = config.Parse("the built-in example", hopgate.ExampleRoutes, options)
	}
	if err != nil {
		return nil, err
	}
	routes.History = cmp.Or(routes.History, &model.History{Keep: 24 * time.Hour, MaxSize: 64 << 20})
	routes.Dedup.Store = &model.StoreURL{File: filepath.Join(s.dir, "dedup.db")}
	if routes.Outbox.Path != "" {
		routes.Outbox.Path = filepath.Join(s.dir, "outbox.db")
	}
	if len(routes.Clients) > 0 {
		routes.AddClient("gateway dev", s.token)
	}
	for _, sub := range routes.Subscriptions {
		if sub.URL.Reveal().Host == config.DevReceiver {
			sub.URL, sub.OAuth2 = sub.URL.OnHost(s.receiver), nil
		}
	}
	return routes, nil
}
