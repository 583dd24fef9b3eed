package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
)

func printStatus(out io.Writer, report status.Report) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SUBSCRIPTION\tSTATE\tBACKLOG\tIN RETRY\tDEAD\tLAST FAILURE\tFAILING SINCE\tDELIVERED/S")
	for _, sub := range report.Subscriptions {
		numbers, failure := "?\t?\t?", "-\t-"
		if depth := sub.Depth; depth != nil {
			numbers = fmt.Sprintf("%d\t%d\t%d", depth.Backlog+sub.Held, depth.InRetry, depth.Dead)
		}
		if last := sub.Failure; last != nil {
			failure = fmt.Sprintf("%s, %s\t%s", terminal.Safe(last.Code), ago(last.At), ago(last.Since))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", terminal.Safe(sub.Name), terminal.Safe(string(sub.State)), numbers, failure, rateText(sub))
	}
	if len(report.Replicas) > 0 {
		fmt.Fprintln(table, "\nREPLICA\tVERSION\tROUTES\tSTARTED\tNOTE")
	}
	for _, r := range report.Replicas {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", terminal.Safe(r.Name), terminal.Safe(r.Version), terminal.Safe(r.Routes), ago(r.StartedAt), orDash(noteOn(r)))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	notWorking := cmp.Or(report.Broker.Fault, report.NotReady)
	for _, sub := range report.Subscriptions {
		if broken := sub.Broken; broken != nil {
			fmt.Fprintf(out, "\n%s is broken:\n%s", terminal.Safe(sub.Name), problemText(broken))
			notWorking = report.Broker.Fault // the rest would only repeat this
		}
		if notes := notesOn(sub); notes != nil {
			fmt.Fprintf(out, "\n%s:\n%s", terminal.Safe(sub.Name), terminal.Indented(strings.Join(notes, "\n")))
		}
		if last := sub.Failure; last != nil && last.Detail != "" {
			fmt.Fprintf(out, "\n%s last failed with %s:\n%s", terminal.Safe(sub.Name), terminal.Safe(last.Code), terminal.Indented(last.Detail))
		}
	}
	if delayed := report.Delayed; delayed != nil {
		printDelayed(out, delayed)
		if delayed.Broken != nil {
			notWorking = report.Broker.Fault
		}
	}
	printRetained(out, report.Retained)
	if box := report.Outbox; box != nil {
		fmt.Fprintf(out, "\nOutbox: %d waiting, %d parked, %d%% full, oldest %s\n", box.Messages, box.Parked, 100*box.Bytes/max(box.MaxBytes, 1), ago(box.Oldest))
	}
	for _, note := range [][2]string{{"Not working", notWorking}, {"The saved routes are refused", report.Routes.Error}, {"This replica is out of touch with its fleet", report.Alone}} {
		if note[1] != "" {
			fmt.Fprintf(out, "\n%s:\n%s", note[0], terminal.Indented(note[1]))
		}
	}
	return nil
}

func problemText(p *status.Problem) string {
	return terminal.Indented(p.Reason + "\nTo mend it, " + p.Remedy + ".")
}

func printDelayed(out io.Writer, delayed *status.Delayed) {
	numbers := "the broker does not say how many"
	if depth := delayed.Depth; depth != nil {
		numbers = fmt.Sprintf("%d waiting, %d due, %d overdue", depth.Waiting, depth.Due, depth.Overdue)
	}
	fmt.Fprintf(out, "\nDelayed: %s\n", numbers)
	if delayed.Broken != nil {
		fmt.Fprint(out, problemText(delayed.Broken))
	}
	if last := delayed.Failure; last != nil {
		fmt.Fprint(out, terminal.Indented(fmt.Sprintf("One was overdue %s, with %s: %s.", ago(last.At), last.Code, last.Detail)))
	}
}

func printRetained(out io.Writer, all []status.Retained) {
	if len(all) > 0 {
		fmt.Fprintln(out)
	}
	for _, retained := range all {
		number := "?"
		if retained.Count != nil {
			number = fmt.Sprint(*retained.Count)
		}
		fmt.Fprintln(out, terminal.Safe(fmt.Sprintf("Retained: %s of exchange %s, for %s", number, retained.Exchange, retained.Retain)))
		if retained.Note != "" {
			fmt.Fprint(out, terminal.Indented(retained.Note))
		}
	}
}

func rateText(sub status.Subscription) string {
	if sub.States == nil {
		return "?"
	}
	return fmt.Sprintf("%.1f", sub.Rates[status.Count(event.Delivered)])
}

var pauseWords = map[status.PausedBy]string{
	status.ByFile:    `It is paused by "paused: true" in the routes file.`,
	status.ByReplica: `An operator has paused it on a replica; "gateway resume" ends that.`,
	status.ByFleet:   `An operator has paused it for the fleet; "gateway resume" ends that.`,
}

// notesOn says what a subscription's row cannot.
func notesOn(sub status.Subscription) (notes []string) {
	for _, by := range sub.PausedBy {
		notes = append(notes, pauseWords[by])
	}
	if trouble := sub.Trouble; trouble != nil {
		notes = append(notes, fmt.Sprintf("Trouble: %s. It was first seen %s.", trouble.Reason, ago(trouble.Since)))
	}
	if sub.Depth != nil && sub.Depth.BeingRead {
		notes = append(notes, "Someone is reading its dead letters, so their number may be out of date.")
	}
	for replica, state := range model.Sorted(sub.States) {
		if state != sub.State {
			notes = append(notes, fmt.Sprintf("Its state on %s is %s.", replica, state))
		}
	}
	return notes
}

func noteOn(r status.Replica) string {
	switch {
	case r.Silent:
		return "silent; last heard " + ago(r.SeenAt)
	case r.NotReady != "": // /readyz?all fails, but /readyz may not
		return "not fully working"
	case r.StaleRoutes:
		return "its saved routes are refused"
	case r.History != nil && r.History.Problem != "":
		return "history: " + r.History.Problem
	}
	return ""
}

func ago(at time.Time) string {
	if at.IsZero() {
		return "-"
	}
	return time.Since(at).Round(time.Second).String() + " ago"
}

func orDash(text string) string { return cmp.Or(terminal.Safe(text), "-") }
