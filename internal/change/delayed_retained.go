package change

import (
	"fmt"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// addDelaysAndRetention says what the change does to delayed and retained messages.
func (r *Report) addDelaysAndRetention(old, next *model.Routes) {
	before, after := old.Plan(), next.Plan()
	for _, ladder := range before.Since(after).Ladders {
		r.Orphaned = append(r.Orphaned, describeLadder(ladder))
	}
	if old.CanDelay() && (!next.CanDelay() || old.Service != next.Service) {
		r.Queued = append(r.Queued, `the publishing of delayed messages, which stay on the broker; keep the service and a max_delay, such as 1s, until "gateway status" shows none`)
	}
	for _, dropped := range after.DroppedRetentions(before) {
		for _, binding := range dropped.Bindings() {
			r.Unbound = append(r.Unbound, fmt.Sprintf("stream %q from %s", dropped.Stream, binding))
		}
	}
	for _, was := range before.Retentions() {
		switch is := after.RetentionOf(was.Stream); {
		case is == nil:
			r.Orphaned = append(r.Orphaned, fmt.Sprintf("stream %q, whose messages can no longer be replayed", was.Stream))
		case is.MaxAge != was.MaxAge:
			r.ByHand = append(r.ByHand, fmt.Sprintf("stream %q goes on keeping %s; to have it keep %s, %s",
				was.Stream, model.FormatDuration(was.MaxAge), model.FormatDuration(is.MaxAge), topology.HowToChangeAge))
		}
	}
	for _, message := range model.Sorted(old.Messages) {
		r.Queued = append(r.Queued, neededByStoredEvents(old, next, message)...)
	}
}

func describeLadder(ladder topology.Ladder) string {
	return fmt.Sprintf("%d queues %q, for delayed messages", len(ladder.Queues()), ladder.Name+".*")
}

// neededByStoredEvents lists what the change takes from a message's delayed and retained events, and for how long they need it.
func neededByStoredEvents(old, next *model.Routes, message *model.Message) (lines []string) {
	var kinds []string
	lost, now := losses(old, next, message, nil), next.ByType[string(message.Type)]
	if message.MaxDelay > 0 {
		kinds = append(kinds, "delayed")
	}
	if message.Retain > 0 {
		kinds = append(kinds, "retained")
	}
	switch {
	case kinds == nil:
		return nil
	case now == nil:
		lost = append(lost, fmt.Sprintf("the message of type %q", message.Type))
	case now.RoutingKey.String() != message.RoutingKey.String() && (message.Retain > 0 || !now.RoutingKey.IsFixed()):
		lost = append(lost, fmt.Sprintf("routing_key: %q", message.RoutingKey.String()))
	}
	for _, loss := range lost {
		lines = append(lines, fmt.Sprintf("%s, which %s events of %s need for %s after the last publish that used it",
			loss, strings.Join(kinds, " and "), message.Name, model.FormatDuration(message.MaxDelay+message.Retain)))
	}
	return lines
}
