package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/retained"
)

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay <subscription>",
		Short: "Send retained messages to one subscription",
		Long: `Send the messages that "retain" has kept to the back of one subscription's queue, by its bindings and filter.
They keep their order and their ids, and pass its dedup. No other subscription gets them.
If it is interrupted, it says where to go on. For dead letters, see "gateway dlq replay".`,
		Example: `  gateway replay billing --since 24h --dry-run
  gateway replay billing --since 2026-01-27T08:00:00Z --until 2h --rate 200`,
		Args: cobra.ExactArgs(1),
	}
	file, asJSON, rate := addReachFlags(cmd), addJSONFlag(cmd), addRateFlag(cmd)
	cmd.ValidArgsFunction = completeSubscriptions(file)
	var request retained.Request
	addTimeFlag(cmd, &request.Since, "since", "only those since this `time`, such as 90m, 2d or 2026-01-31T08:00:00Z")
	addTimeFlag(cmd, &request.Until, "until", "only those before this `time`")
	cmd.Flags().StringArrayVar(&request.IDs, "id", nil, "only the message with this `id`; may be repeated")
	cmd.Flags().StringVar(&request.Resume, "resume", "", "go on from this `position`, which an interrupted replay has printed")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only count them")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Rate = rate.PerSecond()
		report := replayPrinter(cmd)
		progress, err := reachWith(cmd, file, func(routes *model.Routes, visit *amqp.Visit) (retained.Progress, error) {
			sub, err := config.Find("subscription", routes.Subscriptions, args[0])
			if err != nil {
				return retained.Progress{}, err
			}
			emit, finish := startRecording(cmd, visit, routes)
			defer finish()
			replay := retained.Replay{Routes: routes, Subscription: sub, Streams: visit.DialStreams, Publish: visit.Publish, Emit: emit, Report: report}
			return replay.Run(cmd.Context(), request)
		}, http.MethodPost, func(r replica) (retained.Progress, error) { return r.replay(cmd.Context(), args[0], request, report) })
		return printReplay(cmd, *asJSON, request, progress, err)
	}
	return cmd
}

// replay has the replica run a replay, and returns the last progress that it has heard of.
func (r replica) replay(ctx context.Context, subscription string, request retained.Request, report func(retained.Progress)) (progress retained.Progress, err error) {
	body, _ := json.Marshal(request) // strings, a number and near times cannot fail
	answer, err := r.open(ctx, http.MethodPost, "subscriptions/"+url.PathEscape(subscription)+"/replay", bytes.NewReader(body))
	if err != nil {
		return progress, err
	}
	defer answer.Close()
	for lines := json.NewDecoder(answer); ; report(progress) {
		var line struct {
			retained.Progress
			Finished bool
			Error    struct{ Detail string }
		}
		switch err := lines.Decode(&line); {
		case err != nil:
			return progress, cmp.Or(ctx.Err(), errors.New("the replica has stopped answering"))
		case line.Error.Detail != "":
			return line.Progress, errors.New(line.Error.Detail)
		case line.Finished:
			return line.Progress, nil
		}
		progress = line.Progress
	}
}

// replayPrinter prints at most one line a second, and none in the first. Each says where to go on, in case the command is killed.
func replayPrinter(cmd *cobra.Command) func(retained.Progress) {
	last := time.Now()
	return func(p retained.Progress) {
		if time.Since(last) >= time.Second && p.Scanned > 0 && p.Resume != "" {
			last = time.Now()
			cmd.PrintErrf("%d done, %d of %d read, at %s\n", p.Done, p.Scanned, p.Total, terminal.Safe(p.Resume))
		}
	}
}

// printReplay says how far a replay came, whether or not it failed.
func printReplay(cmd *cobra.Command, asJSON bool, request retained.Request, progress retained.Progress, err error) error {
	if invalid, ok := errors.AsType[retained.RequestError](err); ok {
		return usageError(invalid)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	switch {
	case err != nil && progress.Total == 0:
		return err
	case err != nil && progress.Resume != "" && !request.DryRun:
		err = fmt.Errorf("%w\nto go on, run it again with --resume %s in place of --since and --until", err, progress.Resume)
	case len(progress.Missing) > 0 && request.Resume == "":
		err = fmt.Errorf("no retained message that the subscription takes has the id %s", strings.Join(progress.Missing, ", "))
	}
	if asJSON {
		return errors.Join(err, printJSON(cmd, progress))
	}
	verb := "Replayed"
	if request.DryRun {
		verb = "Would have replayed"
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s %d of %s.\n", verb, progress.Done, count(int(progress.Total), "retained message"))
	for _, note := range progress.Notes {
		fmt.Fprintln(cmd.OutOrStdout(), terminal.Safe(note))
	}
	return err
}
