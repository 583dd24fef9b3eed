package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain <message> [body]",
		Short: "Show where an event would go, without sending it",
		Long: `Show an event's exchange and routing key, which subscriptions take it, and their retries.
With a body, also show the request that each of them would make, with its secrets hidden.
The body is the text itself, @file, or - for standard input. No broker or secret is needed.
Exit with 1 if a publisher would be refused.`,
		Example: `  gateway explain order.created '{"region": "eu"}' -H 'X-Tenant-Id: acme'`,
		Args:    cobra.RangeArgs(1, 2),
	}
	file, asJSON := addRoutesFlags(cmd), addJSONFlag(cmd)
	header := addHeaderFlag(cmd)
	cmd.ValidArgsFunction = completeNames(file, func(routes *model.Routes) map[model.Name]*model.Message { return routes.Messages })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		routes, err := file.loadWithStandIns()
		if err != nil {
			return err
		}
		post := bridge.Post{Header: header()}
		if post.Message, err = config.Find("message", routes.Messages, args[0]); err != nil {
			return err
		}
		if len(args) == 2 {
			body, err := readArgument(cmd, args[1])
			if err != nil {
				return err
			}
			post.Events = []payload.Item{{Body: body}}
		}
		explanation, err := bridge.ExplainCalls(routes, post)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd, explanation)
		}
		return printExplanation(cmd.OutOrStdout(), explanation)
	}
	return cmd
}

// addHeaderFlag returns a function that gives the flag's headers, once the command line has been parsed.
func addHeaderFlag(cmd *cobra.Command) func() http.Header {
	lines := cmd.Flags().StringArrayP("header", "H", nil, "a request `header`, as Name: value; may be repeated")
	return func() http.Header {
		header := http.Header{}
		for _, line := range *lines {
			name, value, _ := strings.Cut(line, ":")
			header.Add(name, strings.TrimSpace(value))
		}
		return header
	}
}

func readArgument(cmd *cobra.Command, argument string) ([]byte, error) {
	if path, isFile := strings.CutPrefix(argument, "@"); isFile {
		return os.ReadFile(path)
	}
	if argument == "-" {
		return io.ReadAll(cmd.InOrStdin())
	}
	return []byte(argument), nil
}

func printExplanation(out io.Writer, e status.Explanation) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	exchange := cmp.Or(e.Exchange, "(default)")
	if e.External {
		exchange += " (external)"
	}
	fmt.Fprintf(table, "Exchange\t%s\nRouting key\t%s\nEncryption\t%s\nMandatory\t%t\n", exchange, orDash(e.RoutingKey), e.Encryption, e.Mandatory)
	if e.Alternate != "" {
		fmt.Fprintf(table, "If nothing binds it\tqueue %s\n", e.Alternate)
	}
	if e.MaxDelay != "" {
		fmt.Fprintf(table, "Longest delay\t%s\n", e.MaxDelay)
	}
	if !e.DeliverAt.IsZero() {
		fmt.Fprintf(table, "Delayed until\t%s\n", timeText(e.DeliverAt))
	}
	if e.Retain != "" {
		fmt.Fprintf(table, "Retained\tfor %s, in stream %s\n", e.Retain, e.Stream)
	}
	if p := e.AMQP; p != nil {
		fmt.Fprintf(table, "Content type\t%s\nPriority\t%d\nExpiration\t%s\nPersistent\t%t\n", orDash(p.ContentType), p.Priority, orDash(p.Expiration), p.Persistent)
		for name, value := range model.Sorted(p.Headers) {
			fmt.Fprintf(table, "Header %s\t%s\n", name, orDash(value))
		}
	}
	fmt.Fprintln(table)
	if len(e.Subscriptions) == 0 {
		fmt.Fprintln(table, "No subscription in this file lists it.")
	} else {
		fmt.Fprintln(table, "SUBSCRIPTION\tQUEUE\tVERDICT\tPOLICY\tRETRIES AFTER")
	}
	for _, sub := range e.Subscriptions {
		waits := strings.Join(sub.Waits[:min(len(sub.Waits), 12)], ", ")
		if len(sub.Waits) > 12 {
			waits += fmt.Sprintf(" and %d more", len(sub.Waits)-12)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", sub.Name, describeQueue(sub), sub.Verdict, sub.Policy, orDash(waits))
	}
	err := table.Flush()
	for _, sub := range e.Subscriptions {
		if sub.Verdict == status.FilterFails {
			fmt.Fprintf(out, "\n%s dead-letters it with the code FILTER:\n%s", sub.Name, terminal.Indented(whyFiltersFail))
		}
		printCall(out, sub.Name, sub.Request)
	}
	for _, sub := range e.Faults {
		printCall(out, "If the event is dead-lettered, "+sub.Name, sub.Request)
	}
	return err
}

const whyFiltersFail = `Its filter cannot be evaluated, usually because it reads a field or a header that the event lacks.
Test for one first, as in has(body.total) or "x-tenant-id" in header.`

func printCall(out io.Writer, who string, call *status.Call) {
	if call == nil {
		return
	}
	if call.Error != "" {
		fmt.Fprintf(out, "\n%s can make no call:\n%s", who, terminal.Indented(call.Error))
		return
	}
	lines := []string{call.Method + " " + call.URL}
	for name, value := range model.Sorted(call.Headers) {
		lines = append(lines, name+": "+value)
	}
	if call.Body != "" {
		lines = append(lines, "", call.Body)
	}
	fmt.Fprintf(out, "\n%s calls:\n%s", who, terminal.Indented(strings.Join(lines, "\n")))
}

func describeQueue(sub status.Prediction) string {
	var notes []string
	if sub.External {
		notes = append(notes, "external")
	}
	for name, value := range model.Sorted(sub.Arguments) {
		notes = append(notes, fmt.Sprintf("%s %v", name, value))
	}
	if notes == nil {
		return sub.Queue
	}
	return sub.Queue + " (" + strings.Join(notes, ", ") + ")"
}
