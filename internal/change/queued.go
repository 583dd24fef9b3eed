package change

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hopgate/hopgate/internal/model"
)

// stillNeeded lists the keys and the messages that a subscription loses, while its queues may hold such messages.
func stillNeeded(old, next *model.Routes) []string {
	kept := byQueue(next)
	affected := map[string][]string{} // subscriptions, by what they lose
	for name, was := range model.Sorted(old.Subscriptions) {
		for _, message := range was.Messages {
			for _, loss := range losses(old, next, message, kept[was.Topology.Queue]) {
				affected[loss] = append(affected[loss], string(name))
			}
		}
	}
	lines := []string{}
	for loss, names := range model.Sorted(affected) {
		lines = append(lines, fmt.Sprintf("%s, which the queues and dead letters of %s may still need", loss, strings.Join(slices.Compact(names), ", ")))
	}
	return lines
}

// losses lists why one of the older messages could no longer be read by sub, which is nil if it is removed.
func losses(old, next *model.Routes, message *model.Message, sub *model.Subscription) (lost []string) {
	now := next.ByType[string(message.Type)]
	if sub != nil && !slices.Contains(sub.Messages, now) && (sub.Verbatim == nil || message.Keyring != nil) {
		lost = append(lost, fmt.Sprintf("the message of type %q", message.Type))
	}
	was, is := old.Encryption[message.Encryption], next.Encryption[message.Encryption]
	switch {
	case now != nil && now.Encryption != message.Encryption && (was != nil || now.Keyring != nil):
		lost = append(lost, fmt.Sprintf("encryption: %s of message %s", message.Encryption, message.Name))
	case was != nil && is != nil && (was.AAD != is.AAD || was.Recipient != is.Recipient):
		lost = append(lost, fmt.Sprintf("the aad or recipient of domain %s", message.Encryption))
	}
	for _, kid := range old.KIDs(message) {
		if !slices.Contains(next.KIDs(message), kid) {
			lost = append(lost, fmt.Sprintf("key %q of domain %s", kid, message.Encryption))
		}
	}
	return lost
}
