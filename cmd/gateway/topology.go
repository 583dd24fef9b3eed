package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/model"
)

func topologyCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "topology",
		Short:   "Export, apply, verify and prune what the routes need on the broker",
		Example: "  gateway topology export > definitions.json",
	}, exportCommand(), pruneCommand(),
		applyCommand("apply", model.Declare, "Create what is missing", "The topology is in place."),
		applyCommand("verify", model.Verify, "Check that exchanges and queues exist as needed; exit with 1 if not", "Every exchange and queue exists. AMQP cannot see bindings or policies; \"gateway topology export --policies\" prints policies that shield the queues."))
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print RabbitMQ definitions as JSON; needs no broker or secret",
		Example: "  gateway topology export --vhost shop > definitions.json && rabbitmqctl import_definitions definitions.json",
		Args:    cobra.NoArgs,
	}
	file, vhost := addRoutesFlags(cmd), cmd.Flags().String("vhost", "", "the virtual `host`, in place of the one in broker.url")
	onlyPolicies := cmd.Flags().Bool("policies", false, "print only the policies that shield the queues from other policies")
	addJSONFlag(cmd) // accepted for consistency; the output is always JSON
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		routes, err := file.loadWithStandIns()
		if err != nil {
			return err
		}
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		definitions := routes.Definitions(cmp.Or(*vhost, routes.Broker.Vhost()))
		if *onlyPolicies {
			return encoder.Encode(map[string]any{"policies": definitions.Policies})
		}
		return encoder.Encode(definitions)
	}
	return cmd
}

// withBroker makes a command call run with a connection to the broker.
func withBroker(cmd *cobra.Command, run func(*routesFlags, *model.Routes, *amqp.Visit) error) *cobra.Command {
	file := addRoutesFlags(cmd)
	file.addBrokerFlag(cmd)
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		routes, err := file.load()
		if err != nil {
			return err
		}
		broker, err := dial(cmd.Context(), routes)
		if err != nil {
			return err
		}
		defer broker.Close()
		return run(file, routes, broker)
	}
	return cmd
}

func applyCommand(name string, mode model.TopologyMode, short, success string) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: "  gateway topology " + name + ` --broker "$ADMIN_AMQP_URL"`}
	asJSON := addJSONFlag(cmd)
	return withBroker(cmd, func(_ *routesFlags, routes *model.Routes, broker *amqp.Visit) error {
		err := broker.Apply(mode)
		if routes.History != nil {
			err = errors.Join(err, broker.ApplyStreams(mode, routes.HistoryStream()))
		}
		if err := broker.ApplyStreams(mode, routes.FleetStreams()...); err != nil {
			cmd.PrintErrf("Each replica will work alone unless it can declare the fleet's streams itself: %s\n", terminal.Safe(err.Error()))
		}
		if *asJSON {
			return errors.Join(err, printJSON(cmd, map[string]any{"ok": err == nil, "faults": errorLines(err)}))
		}
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), success)
		}
		return err
	})
}

func pruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune --from <older file>",
		Short: "Remove the bindings and empty queues that only an older routes file has",
		Long: `Remove the bindings and empty queues that only an older routes file has.
A queue with messages or consumers is unbound, but kept. One that the gateway has not declared is left alone.
Run it once no replica has the older file.`,
		Example: "  git show HEAD~1:routes.yaml > old.yaml && gateway topology prune --from old.yaml --dry-run",
	}
	asJSON, dryRun := addJSONFlag(cmd), cmd.Flags().Bool("dry-run", false, "only say what would be done")
	from := addFromFlag(cmd)
	return withBroker(cmd, func(file *routesFlags, _ *model.Routes, broker *amqp.Visit) error {
		old, _, err := from.load(file.path, file.options())
		if err != nil {
			return err
		}
		done, err := broker.Prune(old, *dryRun)
		if *asJSON {
			return errors.Join(err, printJSON(cmd, done))
		}
		for _, step := range done {
			fmt.Fprintf(cmd.OutOrStdout(), "%-6s  %s: %s\n", step.Action, step.Queue, step.Detail)
		}
		switch {
		case len(done) == 0 && err == nil:
			cmd.PrintErrln("There is nothing to prune.")
		case *dryRun:
			cmd.PrintErrln("This was a dry run, and nothing has changed.")
		}
		return err
	})
}
