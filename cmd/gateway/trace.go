package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/fleet"
	"github.com/hopgate/hopgate/internal/history"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
)

func traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace [id]",
		Short: "Show what happened to a message, on every replica",
		Long: `Show a message's publish, calls, retries, dead letters and replays, and the messages that it caused.
It needs "history" in the routes file, and says which time it has covered. Exit with 1 if it finds no record.`,
		Example: `  gateway trace 0199c3f2-7b1e-7c4a-9d52-3f0c8e6a1b77 --decrypt
  gateway trace --correlation order-123 --since 2d`,
		Args: cobra.MaximumNArgs(1),
	}
	file, asJSON := addReachFlags(cmd), addJSONFlag(cmd)
	var query history.Query
	var since model.Since
	flags := cmd.Flags()
	flags.StringVar(&query.Correlation, "correlation", "", "follow the messages with this correlation `id`")
	addTimeFlag(cmd, &since, "since", "search only since this `time`, such as 90m, 2d or 2026-01-31T08:00:00Z")
	flags.BoolVar(&query.Full, "full", false, "search on after every subscription has finished with the message")
	flags.BoolVar(&query.Decrypt, "decrypt", false, "show kept responses")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query.Since = since.Time
		if len(args) == 1 {
			query.ID = args[0]
		}
		if (query.ID == "") == (query.Correlation == "") {
			return usageError("give either a message's id or --correlation")
		}
		trace, err := reach(cmd, file, func(routes *model.Routes, visit *amqp.Visit) (history.Trace, error) {
			var heartbeats []status.Heartbeat
			var looking sync.WaitGroup
			defer looking.Wait()
			looking.Go(func() {
				var err error
				if heartbeats, err = fleet.Look(cmd.Context(), visit.DialStreams, string(routes.Service)); err != nil && routes.History != nil {
					cmd.PrintErrf("The replicas cannot be heard, so one that does not write history may go unnoticed: %s\n", terminal.Safe(err.Error()))
				}
			})
			return history.Search(cmd.Context(), visit.DialStreams, routes, query, func() []status.Heartbeat {
				looking.Wait()
				return heartbeats
			})
		}, http.MethodGet, "trace?"+valuesOf(query).Encode())
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(cmd, trace)
		default:
			err = printTrace(cmd.OutOrStdout(), trace, query)
		}
		if err == nil && len(trace.Records) == 0 {
			return explainNoRecord(trace)
		}
		return err
	}
	return cmd
}

func valuesOf(query history.Query) url.Values {
	values := url.Values{"id": {query.ID}, "correlation": {query.Correlation}, "full": {strconv.FormatBool(query.Full)}, "decrypt": {strconv.FormatBool(query.Decrypt)}}
	if !query.Since.IsZero() {
		values.Set("since", query.Since.Format(time.RFC3339Nano))
	}
	return values
}

// explainNoRecord claims nothing for a time that the search has not covered.
func explainNoRecord(trace history.Trace) error {
	switch {
	case trace.To.IsZero() && len(trace.Gaps) == 0:
		return errors.New("the history does not cover that time yet; try again in a few seconds")
	case trace.To.IsZero():
		return errors.New("the history does not cover that time, so it cannot tell")
	case len(trace.Gaps) > 0:
		return fmt.Errorf("there is no record from %s to %s, but the history has gaps, so it cannot tell", timeText(trace.From), timeText(trace.To))
	default:
		return fmt.Errorf("there is no record from %s to %s", timeText(trace.From), timeText(trace.To))
	}
}
