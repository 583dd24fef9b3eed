package main

import (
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
	"github.com/hopgate/hopgate/internal/app"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/receiver"
)

func devCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Try the gateway, with nothing installed",
		Long: `Run the routes file, or else the built-in example, on a broker in memory.
Stores are throwaway ones, unset secrets get throwaway values, and deliveries to ` + config.DevReceiver + ` are printed.`,
		Example: "  gateway dev",
		Args:    cobra.NoArgs,
	}
	file, logger := addRoutesFlags(cmd), addLogFlag(cmd)
	file.addOverride(cmd, "listen", "server.listen", "the `address` for publishers")
	address := config.Address(config.DevReceiver)
	cmd.Flags().TextVar(&address, "receiver", address, "the `address` of the printing receiver; webhooks for the default one follow it")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		routes, err := loadForDev(file, cmd.Flags().Changed("config"))
		if err != nil {
			return err
		}
		scratch, err := os.MkdirTemp("", "hopgate-dev-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		if routes.Dedup.Store != nil {
			routes.Dedup.Store = &config.StoreURL{File: filepath.Join(scratch, "dedup.db")}
		}
		log, out := logger(), cmd.OutOrStdout()
		all, ctx := errgroup.WithContext(cmd.Context())
		listener, url, err := app.Listen(address, nil)
		outcome := "Deliveries to " + url + " are printed below."
		if err != nil {
			outcome = fmt.Sprintf("Deliveries are not printed, and go to whatever is on %s (%v).", address, err)
		} else {
			redirectWebhooks(routes, listener.Addr().String())
			printer := &receiver.Receiver{Out: out, Status: http.StatusNoContent}
			all.Go(func() error { return app.Serve(ctx, listener, printer, time.Second, log) })
		}
		curl := sampleCurl(routes)
		all.Go(func() error {
			return serve(ctx, routes, log, func(gateway *app.App) {
				fmt.Fprintf(out, "Hopgate is running on a broker in memory. In another terminal, try:\n\n  %s\n\n%s Ctrl-C stops it.\n\n", curl(gateway.URL), outcome)
			})
		})
		return all.Wait()
	}
	return cmd
}

func loadForDev(file *routesFlags, named bool) (*config.Routes, error) {
	file.overrides["broker.url"] = config.Override{Source: "gateway dev", Value: "memory://"}
	options := file.options()
	options.StandIns = true
	routes, err := config.Load(file.path, options)
	if errors.Is(err, fs.ErrNotExist) && !named {
		return config.Parse("the built-in example", hopgate.ExampleRoutes, options)
	}
	return routes, err
}

func redirectWebhooks(routes *config.Routes, host string) {
	for _, sub := range routes.Subscriptions {
		if sub.URL.Reveal().Host == config.DevReceiver {
			sub.URL, sub.OAuth2 = sub.URL.OnHost(host), nil
		}
	}
}
