package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/fleet"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
)

func pauseCommand() *cobra.Command {
	return orderCommand(true, &cobra.Command{
		Use:   "pause <subscription>",
		Short: "Stop a subscription on every replica, until it is resumed",
		Long: `Stop a subscription on every replica. Its queue goes on filling. The pause is stored on the broker,
so it holds through restarts, and for replicas that start later.
Exit with 1 if it cannot be stored, or a running replica has not obeyed.`,
		Example: "  gateway pause billing",
	})
}

func resumeCommand() *cobra.Command {
	return orderCommand(false, &cobra.Command{
		Use:   "resume <subscription>",
		Short: "Start a paused subscription again on every replica",
		Long: `Start a subscription again on every replica. It does not undo "paused: true" in the routes file.
Exit with 1 if this cannot be stored, or a running replica has not obeyed.`,
		Example: "  gateway resume billing",
	})
}

func orderCommand(paused bool, cmd *cobra.Command) *cobra.Command {
	file, asJSON := addReachFlags(cmd), addJSONFlag(cmd)
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), completeSubscriptions(file)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		outcome, err := reach(cmd, file, func(routes *model.Routes, visit *amqp.Visit) (fleet.Outcome, error) {
			sub, err := config.Find("subscription", routes.Subscriptions, args[0])
			if err != nil {
				return fleet.Outcome{}, err
			}
			return fleet.SetPaused(cmd.Context(), visit.DialStreams, routes, sub, paused)
		}, http.MethodPost, "subscriptions/"+url.PathEscape(args[0])+"/"+cmd.Name()+"?scope=fleet")
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(cmd, outcome)
		default:
			printAnswers(cmd.OutOrStdout(), cmd.Name(), args[0], outcome)
		}
		if outcome.Unheard != "" {
			return fmt.Errorf("the %s is stored, but the replicas cannot be heard: %s", cmd.Name(), outcome.Unheard)
		}
		if slices.ContainsFunc(outcome.Replicas, func(r fleet.Answer) bool { return !r.Obeyed }) {
			return fmt.Errorf(`the %s is stored, but not every replica has obeyed yet; see "gateway status"`, cmd.Name())
		}
		return err
	}
	return cmd
}

func printAnswers(out io.Writer, order, subscription string, outcome fleet.Outcome) {
	fmt.Fprintf(out, "Stored the %s of %s for every replica.\n", order, terminal.Safe(subscription))
	for _, replica := range outcome.Replicas {
		verdict := "has obeyed"
		if !replica.Obeyed {
			verdict = "has not answered"
		}
		fmt.Fprintf(out, "    %s %s\n", terminal.Safe(replica.Name), verdict)
	}
	if len(outcome.Replicas) == 0 && outcome.Unheard == "" {
		fmt.Fprintln(out, "No running replica has been heard from.")
	}
	if order == "pause" {
		fmt.Fprintln(out, "A replica that is not listed, because it is older or works alone, goes on delivering.")
	} else if slices.Contains(outcome.PausedBy, status.ByFile) {
		fmt.Fprintln(out, `It stays paused by "paused: true" in the routes file; remove that to start it.`)
	}
}
