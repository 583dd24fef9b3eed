package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/internal/app"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/telemetry"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Run the gateway",
		Long:    "Run the gateway on the broker that the routes file names, until SIGTERM or Ctrl-C.",
		Example: "  gateway serve -c /etc/hopgate/routes.yaml --listen :8080",
		Args:    cobra.NoArgs,
	}
	file, logger := addRoutesFlags(cmd), addLogFlag(cmd)
	file.addOverride(cmd, "listen", "server.listen", "the `address` for publishers")
	file.addOverride(cmd, "broker", "broker.url", "the broker's `URLs`, separated by commas")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		routes, err := config.Load(file.path, file.options())
		if err != nil {
			return err
		}
		return serve(cmd.Context(), routes, logger(), func(*app.App) {})
	}
	return cmd
}

// serve runs a gateway until ctx ends. It calls listening once requests can be sent.
func serve(ctx context.Context, routes *config.Routes, log *slog.Logger, listening func(*app.App)) error {
	for _, warning := range routes.Warnings {
		log.Warn("check the routes file", "warning", warning)
	}
	traces, flush, err := telemetry.Traces(ctx, string(routes.Service), log)
	if err != nil {
		return err
	}
	defer flush()
	gateway, err := app.New(routes, log, traces)
	if err != nil {
		return err
	}
	listening(gateway)
	return gateway.Run(ctx)
}
