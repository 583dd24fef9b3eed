package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/fleet"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is stuck, why, and since when",
		Long: `Show each subscription's state, backlog, retries, dead letters and last failure, for the whole fleet.
It asks the replica at admin.listen. If none answers, it asks the broker.
Exit with 1 if neither can give the numbers.`,
		Example: "  gateway status --json",
		Args:    cobra.NoArgs,
	}
	file, asJSON := addRoutesFlags(cmd), addJSONFlag(cmd)
	file.addOverride(cmd, "admin", "admin.listen", "the replica's admin `address`")
	file.addBrokerFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := fetchStatus(cmd, file)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd, report)
		} else {
			err = printStatus(cmd.OutOrStdout(), report)
		}
		if err == nil && !report.Broker.Connected {
			err = errors.New("the replica has no connection to the broker")
		}
		return err
	}
	return cmd
}

func fetchStatus(cmd *cobra.Command, file *routesFlags) (status.Report, error) {
	routes, err := file.load()
	// Ask the replica even if the file is invalid: that is when its report is needed most.
	_, invalid := errors.AsType[config.ErrorList](err)
	if invalid || err != nil && cmd.Flags().Changed("admin") {
		report, askErr := replica{config.LoadAdmin(file.path, file.options())}.status(cmd.Context(), nil)
		if askErr == nil || cmd.Flags().Changed("admin") {
			return report, askErr
		}
	}
	if err != nil {
		return status.Report{}, err
	}
	report, err := replica{&routes.Admin}.status(cmd.Context(), routes)
	if err == nil {
		return report, nil
	}
	cmd.PrintErrf("No replica answers (%s), so this is the broker's view.\n", terminal.Safe(err.Error()))
	return askBroker(cmd.Context(), routes)
}

func askBroker(ctx context.Context, routes *model.Routes) (status.Report, error) {
	report := status.BlankReport(routes)
	broker, err := dial(ctx, routes)
	if err != nil {
		return report, err
	}
	defer broker.Close()
	depths, err := broker.Depths(routes.Plan().Subscriptions)
	report.Broker.Connected = true
	broker.Lengths().Fill(&report)
	for i, depth := range depths {
		sub := &report.Subscriptions[i]
		sub.Depth = depth
		switch {
		case routes.Subscriptions[model.Name(sub.Name)].Paused:
			sub.State = status.Paused
		case depth == nil || depth.Consumers == 0 && !sub.Broadcast:
			sub.State = status.NoConsumer
		default:
			sub.State = status.Unseen
		}
	}
	if heartbeats, _ := fleet.Look(ctx, broker.DialStreams, report.Service); slices.ContainsFunc(heartbeats, func(h status.Heartbeat) bool { return !h.Gone }) { // without them, the numbers still stand
		report.Merge(heartbeats)
	}
	return report, err
}
