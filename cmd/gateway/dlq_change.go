package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/internal/model"
)

func dlqReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay <subscription>",
		Short: "Send dead letters to their subscription again",
		Long: `Send the selected dead letters to the back of their subscription's queue, with the
same ids and their attempts afresh. Interrupting it loses none.`,
		Example: `  gateway dlq replay billing --code HTTP_500 --since 2h --rate 50
  gateway dlq replay billing --id 0199c3f2-7b1e-7c4a-9d52-3f0c8e6a1b77 --body mended.json`,
	}
	asJSON, dryRun, rate := addJSONFlag(cmd), cmd.Flags().Bool("dry-run", false, "only count them"), addRateFlag(cmd)
	bodyFile := cmd.Flags().String("body", "", "replay one dead letter with the body in this `file`, or - for standard input")
	return withLetters(cmd, deadLetters, recorded(cmd, func(queue deadletter.Queue, selection deadletter.Selection) (err error) {
		change := deadletter.Change{Selection: selection, DryRun: *dryRun, Rate: rate.PerSecond(), Report: progressPrinter(cmd)}
		if source := *bodyFile; cmd.Flags().Changed("body") {
			if source != "-" {
				source = "@" + source
			}
			if change.Body, err = readArgument(cmd, source); err != nil {
				return err
			}
		}
		progress, err := queue.Replay(cmd.Context(), change)
		return printOutcome(cmd, *asJSON, "Replayed", deadLetters, change, progress, err)
	}))
}

func addRateFlag(cmd *cobra.Command) *model.Rate {
	var rate model.Rate
	cmd.Flags().Func("rate", "the most to send, as a `rate` such as 50 (a second) or 600/m", func(text string) error {
		if !strings.Contains(text, "/") {
			text += "/s"
		}
		return rate.UnmarshalText([]byte(text))
	})
	return &rate
}

func dlqPurgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "purge <subscription>",
		Short:   "Delete dead letters for good",
		Example: "  gateway dlq purge billing --cause DESERIALIZE_FAILURE --yes",
	}
	asJSON, yes := addJSONFlag(cmd), cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	dryRun := cmd.Flags().Bool("dry-run", false, "only count them")
	return withLetters(cmd, deadLetters, recorded(cmd, func(queue deadletter.Queue, selection deadletter.Selection) error {
		change := deadletter.Change{Selection: selection, DryRun: *dryRun || !*yes, Report: progressPrinter(cmd)}
		counted := time.Now()
		progress, err := queue.Purge(cmd.Context(), change)
		if err == nil && !*dryRun && !*yes && progress.Done > 0 {
			agreed := confirm(cmd, fmt.Sprintf("Delete %s of %s for good?", count(progress.Done, "dead letter"), queue.Subscription.Name))
			if !agreed {
				return errors.New("nothing was purged; answer yes, or pass --yes")
			}
			change.DryRun, change.Limit, change.Until = false, progress.Done, counted
			progress, err = queue.Purge(cmd.Context(), change)
		}
		change.DryRun = *dryRun
		return printOutcome(cmd, *asJSON, "Purged", deadLetters, change, progress, err)
	}))
}

func confirm(cmd *cobra.Command, question string) bool {
	cmd.PrintErr(question, " [y/N] ")
	answer := make(chan string, 1)
	go func() { // nothing can interrupt this read, and the program ends soon after
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "y" || word == "yes"
	case <-cmd.Context().Done():
		return false
	}
}

// progressPrinter prints at most one line a second, and none in the first.
func progressPrinter(cmd *cobra.Command) func(deadletter.Progress) {
	last := time.Now()
	return func(p deadletter.Progress) {
		if time.Since(last) >= time.Second {
			last = time.Now()
			cmd.PrintErrf("%d done, %d of %d read\n", p.Done, p.Scanned, p.Total)
		}
	}
}

// printOutcome says how far a change came, whether or not it failed.
func printOutcome(cmd *cobra.Command, asJSON bool, verb string, noun letters, change deadletter.Change, progress deadletter.Progress, err error) error {
	switch {
	case errors.Is(err, deadletter.ErrNoSelection):
		return usageError("nothing is selected; pass --id, --cause, --code, --search, --since or --limit, or else --all")
	case errors.Is(err, context.Canceled):
		err = fmt.Errorf("interrupted; the rest are still %ss", noun)
	case errors.Is(err, deadletter.ErrNotOne):
		return usageError(err.Error() + "; pass one --id or one --fingerprint")
	case err != nil && progress.Total == 0:
		return err
	case err == nil && progress.Done == 0 && len(change.IDs)+len(change.Fingerprints) > 0:
		err = deadletter.ErrNotFound
		if noun == retries {
			err = errors.New("no such message waits for a retry; its wait may have ended")
		}
	}
	defer noteUndated(cmd, progress.Undated)
	if asJSON {
		return errors.Join(err, printJSON(cmd, progress))
	}
	if change.DryRun {
		verb = "Would have " + strings.ToLower(verb)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s %d of %s.\n", verb, progress.Done, count(progress.Total, string(noun)))
	return err
}
