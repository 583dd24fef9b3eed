package main

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/history"
	"github.com/hopgate/hopgate/internal/status"
)

// printTrace gives each message a section, in the order of their first records.
func printTrace(out io.Writer, trace history.Trace, query history.Query) error {
	var ids []string
	byID := map[string][]history.Record{}
	for _, record := range trace.Records {
		if byID[record.ID] == nil {
			ids = append(ids, record.ID)
		}
		byID[record.ID] = append(byID[record.ID], record)
	}
	for _, id := range ids {
		if err := printLife(out, byID[id], query.Decrypt); err != nil {
			return err
		}
	}

	if !trace.To.IsZero() && len(ids) > 0 {
		fmt.Fprintf(out, "The search covered %s to %s.\n", timeText(trace.From), timeText(trace.To))
	}
	switch trace.Stopped {
	case history.Finished:
		fmt.Fprintln(out, "It stopped there, since every subscription had finished; --full searches on.")
	case history.Limit:
		fmt.Fprintln(out, "It stopped there, since it had found too many records; go on with --since.")
	}
	for _, gap := range trace.Gaps {
		fmt.Fprintln(out, terminal.Safe(describeGap(gap)))
	}
	return nil
}

// printLife prints the records of one message.
func printLife(out io.Writer, records []history.Record, decrypted bool) error {
	first := records[0]
	fmt.Fprintln(out, terminal.Safe(joined(first.ID+"  "+first.Type, labelled("correlation id", first.CorrelationID), labelled("caused by", first.CausationID))))
	var rows strings.Builder // responses go between the rows once those are aligned
	table := tabwriter.NewWriter(&rows, 0, 0, 2, ' ', 0)
	for _, r := range records {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", r.At.UTC().Format("2006-01-02T15:04:05.000Z"), terminal.Safe(r.Replica), orDash(r.Subscription), terminal.Safe(describeRecord(r)))
	}
	err := table.Flush()
	for i, row := range slices.Collect(strings.Lines(rows.String())) {
		fmt.Fprint(out, row, responseText(records[i].Response, decrypted))
	}
	fmt.Fprintln(out)
	return err
}

// eventWords has the events whose names do not say enough.
var eventWords = map[event.Outcome]string{
	event.Routed:           "published",
	event.Unrouted:         "published, but no queue took it",
	event.Fired:            "published without a confirm",
	event.Spooled:          "put into the outbox",
	event.SetAside:         "set aside in the outbox, since the broker has refused it",
	event.Delayed:          "accepted with a delay",
	event.Released:         "published, since its time had come",
	event.ReleasedUnrouted: "published, since its time had come, but no queue took it",
	event.Overdue:          "kept, since it could not be published at its time",
	event.Resent:           "replayed by an operator, from the retained messages",
	event.Repeated:         "posted again, and answered as a repeat",
	event.Unknown:          "sent, but not confirmed",
	event.Retried:          "failed",
	event.Excused:          "failed during an outage, at the cost of no attempt",
	event.DeadLettered:     "dead-lettered",
	event.Filtered:         "filtered out",
	event.Duplicate:        "skipped as a duplicate",
	event.Expired:          "expired before its reply",
	event.Refused:          "answered with a failure",
	event.Postponed:        "postponed until the endpoint is back",
	event.Moved:            "moved from the external queue",
	event.Replayed:         "replayed by an operator",
	event.Mended:           "replayed by an operator, with a mended body",
	event.Purged:           "purged by an operator",
	event.Hastened:         "retried early by an operator",
}

func describeRecord(r history.Record) string {
	parts := []string{cmp.Or(eventWords[r.Event], string(r.Event)), labelled("client", r.Client)}
	if r.Attempt > 0 && r.Event != event.Excused {
		parts = append(parts, fmt.Sprint("attempt ", r.Attempt))
	}
	if r.Redelivered {
		parts = append(parts, "redelivered")
	}
	if answer := fmt.Sprint("HTTP_", r.Status); r.Status != 0 && r.Code != answer {
		parts = append(parts, answer)
	}
	parts = append(parts, r.Code, r.Cause, r.Detail)
	if r.Took > 0 {
		parts = append(parts, fmt.Sprintf("%.1f ms", r.Took))
	}
	switch {
	case r.NextAt.IsZero():
	case r.Subscription == "":
		parts = append(parts, "due at "+timeText(r.NextAt))
	default:
		parts = append(parts, "next attempt in "+r.NextAt.Sub(r.At).Round(time.Millisecond).String())
	}
	return joined(parts...)
}

func describeGap(gap history.Gap) string {
	text := "Gap"
	if !gap.From.IsZero() {
		text += " from " + timeText(gap.From)
	}
	if !gap.To.IsZero() {
		text += " to " + timeText(gap.To)
	}
	if gap.Replica != "" {
		text += " on " + gap.Replica
	}
	if gap.Dropped > 0 {
		text += ", of " + count(int(gap.Dropped), "record")
	}
	return text + ": " + gap.Reason + "."
}

// responseText is indented, and "" for nil.
func responseText(response *status.Response, decrypted bool) string {
	switch {
	case response == nil:
		return ""
	case !decrypted:
		return terminal.Indented("The response was kept; --decrypt shows it.")
	case response.Undecodable != "":
		return terminal.Indented("The response cannot be decrypted with these routes: " + response.Undecodable)
	}
	text := response.Body
	if response.BodyBase64 != nil {
		text = "(in base64) " + base64.StdEncoding.EncodeToString(response.BodyBase64)
	}
	if response.Truncated {
		text += " [cut off]"
	}
	return terminal.Indented("| " + strings.ReplaceAll(strings.TrimRight(text, "\r\n"), "\n", "\n| "))
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
