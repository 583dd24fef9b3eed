package main

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/history"
	"github.com/hopgate/hopgate/internal/model"
)

func dlqCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "dlq",
		Short: "List, show, replay and purge dead letters",
		Long:  "Work on a subscription's dead letters, straight on the broker. Looking removes none.",
		Example: `  gateway dlq list billing --since 1h
  gateway dlq replay billing --code HTTP_500`,
	}, dlqListCommand(), dlqShowCommand(), dlqReplayCommand(), dlqPurgeCommand())
}

// letters names what a command works on.
type letters string

const (
	deadLetters letters = "dead letter"
	retries     letters = "waiting message"
)

// lettersAction is the work of a command, which gets a connection to the broker.
type lettersAction func(*amqp.Visit, deadletter.Queue, deadletter.Selection) error

// withLetters adds the subscription argument and the selection flags to a command.
func withLetters(cmd *cobra.Command, noun letters, run lettersAction) *cobra.Command {
	file := addRoutesFlags(cmd)
	file.addBrokerFlag(cmd)
	var selection deadletter.Selection
	flags := cmd.Flags()
	flags.StringArrayVar(&selection.IDs, "id", nil, "only the message with this `id`; may be repeated")
	flags.StringArrayVar(&selection.Fingerprints, "fingerprint", nil, "only the message with this `fingerprint`, which --json lists; may be repeated")
	flags.StringVar(&selection.Search, "search", "", "only those with this `text` in their id, correlation id, type, routing key or code")
	flags.StringVar(&selection.Cause, "cause", "", "only this `cause`, such as RETRIES_EXHAUSTED")
	flags.StringVar(&selection.Code, "code", "", "only this error `code`, such as HTTP_500")
	addTimeFlag(cmd, &selection.Since, "since", "only those that failed since this `time`, such as 90m, 2d or 2026-01-31T08:00:00Z")
	limit := flags.Uint("limit", 0, "at most this `number`; looking reorders the queue, so which ones varies")
	flags.BoolVar(&selection.All, "all", false, "every "+string(noun))

	cmd.Args = cobra.ExactArgs(1)
	cmd.ValidArgsFunction = completeSubscriptions(file)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := rejectEmptyFlags(cmd, "cause", "code", "search", "limit"); err != nil {
			return err
		}
		selection.Limit = int(*limit)
		routes, err := file.load()
		if err != nil {
			return err
		}
		sub, err := config.Find("subscription", routes.Subscriptions, args[0])
		if err != nil {
			return err
		}
		broker, err := dial(cmd.Context(), routes)
		if err != nil {
			return err
		}
		defer broker.Close()
		return run(broker, deadletter.Queue{Broker: broker, Routes: routes, Subscription: sub}, selection)
	}
	return cmd
}

// recorded puts what a command changes into the history, if the routes have one.
func recorded(cmd *cobra.Command, run func(deadletter.Queue, deadletter.Selection) error) lettersAction {
	return func(broker *amqp.Visit, queue deadletter.Queue, selection deadletter.Selection) error {
		emit, finish := startRecording(cmd, broker, queue.Routes)
		defer finish()
		queue.Emit = emit
		return run(queue, selection)
	}
}

// startRecording returns a listener that writes to the history, or nil if there is none or the command is a dry run.
func startRecording(cmd *cobra.Command, broker *amqp.Visit, routes *model.Routes) (_ event.Listener, finish func()) {
	if dryRun, _ := cmd.Flags().GetBool("dry-run"); dryRun || routes.History == nil {
		return nil, func() {}
	}
	recorder := history.NewCommandRecorder(broker.DialStreams, routes.HistoryStream(), commandLog())
	recording, stop := context.WithCancel(context.WithoutCancel(cmd.Context()))
	var writing sync.WaitGroup
	writing.Go(func() { recorder.Run(recording) })
	return recorder.Listen, func() {
		stop()
		writing.Wait()
	}
}

// rejectEmptyFlags keeps a script's unset variable from widening a selection.
func rejectEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && (flag.Value.String() == "" || flag.Value.String() == "0" && name == "limit") {
			return usageError("--" + name + " selects nothing with this value")
		}
	}
	return nil
}
