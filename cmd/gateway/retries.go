package main

import (
	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/internal/deadletter"
)

func retriesCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "retries",
		Short: "List and hasten the messages that wait for a retry",
		Long:  "Work on the messages in a subscription's retry tiers, straight on the broker.",
		Example: `  gateway retries list billing
  gateway retries now billing --all`,
	}, retriesListCommand(), retriesNowCommand())
}

func retriesListCommand() *cobra.Command {
	return listCommand(&cobra.Command{
		Use:     "list <subscription>",
		Short:   "List the messages that wait for a retry, and when each is due",
		Example: "  gateway retries list billing --code HTTP_503",
	}, retries, deadletter.Queue.ListRetries)
}

func retriesNowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "now <subscription>",
		Short: "End the wait of messages, so that they are retried at once",
		Long: `Send the selected messages from the retry tiers to the back of their subscription's queue.
They keep their count of attempts. Interrupting it loses none.`,
		Example: "  gateway retries now billing --all --rate 50",
	}
	asJSON, dryRun, rate := addJSONFlag(cmd), cmd.Flags().Bool("dry-run", false, "only count them"), addRateFlag(cmd)
	return withLetters(cmd, retries, recorded(cmd, func(queue deadletter.Queue, selection deadletter.Selection) error {
		change := deadletter.Change{Selection: selection, DryRun: *dryRun, Rate: rate.PerSecond(), Report: progressPrinter(cmd)}
		progress, err := queue.RetryNow(cmd.Context(), change)
		return printOutcome(cmd, *asJSON, "Hastened", retries, change, progress, err)
	}))
}
