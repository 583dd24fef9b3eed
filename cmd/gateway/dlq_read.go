package main

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/internal/model"
)

func dlqListCommand() *cobra.Command {
	return listCommand(&cobra.Command{
		Use:     "list <subscription>",
		Short:   "List dead letters, without their bodies",
		Example: "  gateway dlq list billing --cause RETRIES_EXHAUSTED --since 1h",
	}, deadLetters, deadletter.Queue.List)
}

func listCommand(cmd *cobra.Command, noun letters, list deadletter.Lister) *cobra.Command {
	asJSON := addJSONFlag(cmd)
	return withLetters(cmd, noun, func(_ *amqp.Visit, queue deadletter.Queue, selection deadletter.Selection) error {
		var held bytes.Buffer
		out, listed := bufio.NewWriter(cmd.OutOrStdout()), 0
		if noun == retries { // a pager that stops reading would otherwise hold them up
			out.Reset(&held)
		}
		write := printRow
		switch {
		case *asJSON:
			write = printElement
		case noun == retries:
			write = printRetryRow
		}
		undated, err := list(queue, cmd.Context(), selection, func(letter deadletter.Letter) error {
			listed++
			return write(out, listed, letter)
		})
		defer noteUndated(cmd, undated)
		switch {
		case err != nil:
		case *asJSON && listed == 0:
			fmt.Fprintln(out, "[]")
		case *asJSON:
			fmt.Fprintln(out, "\n]")
		default:
			defer cmd.PrintErrln(count(listed, string(noun)))
		}
		err = errors.Join(err, out.Flush())
		_, writeErr := held.WriteTo(cmd.OutOrStdout())
		return errors.Join(err, writeErr)
	})
}

func noteUndated(cmd *cobra.Command, undated int) {
	if undated > 0 {
		cmd.PrintErrf("--since passed over %s with no time; leave it out to select those too.\n", count(undated, "undated dead letter"))
	}
}

// printRow uses fixed column widths, so that a long list can be printed as it is read.
func printRow(out io.Writer, number int, l deadletter.Letter) error {
	const row = "%-36s  %-20s  %-22s  %-18s  %8v  %s\n"
	if number == 1 {
		fmt.Fprintf(out, row, "ID", "FAILED AT", "CAUSE", "CODE", "ATTEMPTS", "TYPE")
	}
	_, err := fmt.Fprintf(out, row, orDash(l.ID), timeText(l.FailedAt), orDash(l.Cause), orDash(l.Code), l.Attempts, orDash(l.Type))
	return err
}

func printRetryRow(out io.Writer, number int, l deadletter.Letter) error {
	const row = "%-36s  %-20s  %-20s  %-18s  %8v  %s\n"
	if number == 1 {
		fmt.Fprintf(out, row, "ID", "FAILED AT", "DUE AT", "CODE", "ATTEMPTS", "TYPE")
	}
	_, err := fmt.Fprintf(out, row, orDash(l.ID), timeText(l.FailedAt), timeText(l.RetryAt), orDash(l.Code), l.Attempts, orDash(l.Type))
	return err
}

func printElement(out io.Writer, number int, letter deadletter.Letter) error {
	element, err := json.Marshal(letter)
	before := ",\n"
	if number == 1 {
		before = "[\n"
	}
	_, writeErr := fmt.Fprint(out, before, terminal.SafeJSON(element))
	return errors.Join(err, writeErr)
}

func timeText(at time.Time) string {
	if at.IsZero() {
		return "-"
	}
	return at.UTC().Format(time.RFC3339)
}

func dlqShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show <subscription>",
		Short:   "Show the first selected dead letter",
		Long:    "Show the first selected dead letter. Exit with 1 if there is none, or it cannot be decrypted as asked.",
		Example: "  gateway dlq show billing --id 0199c3f2-7b1e-7c4a-9d52-3f0c8e6a1b77 --decrypt",
	}
	asJSON, decrypt := addJSONFlag(cmd), cmd.Flags().Bool("decrypt", false, "show its body and any kept response too")
	return withLetters(cmd, deadLetters, func(_ *amqp.Visit, queue deadletter.Queue, selection deadletter.Selection) error {
		detail, err := queue.Show(cmd.Context(), selection, *decrypt)
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(cmd, detail)
		default:
			err = printDetail(cmd.OutOrStdout(), detail, *decrypt)
		}
		if err == nil && detail.Undecodable != "" {
			err = fmt.Errorf("its body cannot be decrypted with these routes: %s", detail.Undecodable)
		}
		return err
	})
}

func printDetail(out io.Writer, d deadletter.Detail, decrypted bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range [][2]string{
		{"Id", d.ID}, {"Type", d.Type}, {"Exchange", d.Exchange}, {"Routing key", d.RoutingKey}, {"Correlation id", d.CorrelationID},
		{"Cause", d.Cause}, {"Code", d.Code}, {"Attempts", fmt.Sprint(d.Attempts)}, {"Trace id", d.TraceID},
		{"Published at", timeText(d.PublishedAt)}, {"First failed at", timeText(d.FirstFailedAt)}, {"Failed at", timeText(d.FailedAt)},
		{"Size", count(d.Size, "byte")},
	} {
		fmt.Fprintf(table, "%s\t%s\n", row[0], orDash(row[1]))
	}
	fmt.Fprintln(table, "\nHeaders")
	for name, value := range model.Sorted(d.Headers) {
		fmt.Fprintf(table, "    %s\t%s\n", terminal.Safe(name), terminal.Safe(value))
	}
	switch {
	case d.Body != "":
		fmt.Fprint(table, "\nBody\n", terminal.Indented(d.Body))
	case d.BodyBase64 != nil:
		fmt.Fprint(table, "\nBody, in base64\n", terminal.Indented(base64.StdEncoding.EncodeToString(d.BodyBase64)))
	}
	if d.Response != nil {
		fmt.Fprint(table, "\nResponse\n", responseText(d.Response, decrypted))
	}
	return table.Flush()
}
