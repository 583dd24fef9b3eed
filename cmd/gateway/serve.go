package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/internal/app"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/telemetry"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long: `Run the gateway on the broker that the routes file names, until SIGTERM or Ctrl-C.
A saved change, or SIGHUP, reloads the routes.`,
		Example: "  gateway serve -c /etc/hopgate/routes.yaml --listen :8080",
		Args:    cobra.NoArgs,
	}
	file, logger := addRoutesFlags(cmd), addLogFlag(cmd)
	file.addListenerFlags(cmd)
	file.addBrokerFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		watcher := config.NewWatcher(file.options(), func(options config.Options) (*model.Routes, error) { return config.Load(file.path, options) })
		routes, err := watcher.Load()
		if err != nil {
			return err
		}
		detachStreams(cmd)
		return serve(cmd.Context(), routes, watcher, logger(), func(*app.App) {})
	}
	return cmd
}

// ballast is the size of an allocation that is never touched, and so takes no physical
// memory. It makes garbage collection less frequent while the heap is small. A higher GOGC
// would do that too, but would also multiply a large heap.
const ballast = 4 << 20

// serve runs a gateway until ctx ends. It calls listening once requests can be sent.
func serve(ctx context.Context, routes *model.Routes, watcher *config.Watcher, log *slog.Logger, listening func(*app.App)) error {
	defer runtime.KeepAlive(make([]byte, ballast))
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	tel, err := telemetry.Start(ctx, string(routes.Service), log)
	if err != nil {
		return err
	}
	defer tel.Flush()
	gateway, err := app.New(routes, app.Options{Log: log, Telemetry: tel, Watcher: watcher, Reload: hangups})
	if err != nil {
		return err
	}
	listening(gateway)
	return gateway.Run(ctx)
}
