package topology

import "regexp"

// shieldPriority is far above what people give their own policies.
const shieldPriority = 1_000_000

// shields exports a RabbitMQ policy for each subscription. Only the policy of the highest
// priority applies to a queue, so a shield keeps off those that would drop its messages.
//
// Each is named after its queue, so routes files can share a virtual host. One policy for a
// whole file would also outgrow the 1,024 bytes to which newer brokers limit a pattern.
func (p Plan) shields(vhost, service string) []definition {
	shields := []definition{}
	policy := func(kind, queue, suffixes string, keys definition) {
		shields = append(shields, definition{
			"vhost": vhost, "name": "hopgate." + service + "." + kind + "." + queue, "apply-to": "queues", "priority": shieldPriority,
			"pattern": "^" + regexp.QuoteMeta(queue) + suffixes + "$", "definition": keys,
		})
	}
	// A policy needs a key, and passes over a queue whose type lacks any of its keys. Quorum and classic
	// queues both have this one, which also makes an operator policy's max-length refuse and not drop.
	shield := func(kind, queue, suffixes string) {
		policy(kind, queue, suffixes, definition{"overflow": "reject-publish"})
	}
	// It covers every tier, so that an edit to the delays needs no new policy.
	const derived = `|\.dlq|\.retry\.[0-9]+(\.[0-9]+)?)`
	for _, sub := range p.Subscriptions {
		if sub.Broadcast {
			shield("shield-broadcast", sub.Queue, `(\.[0-9a-f]{8}`+derived)
		} else {
			shield("shield", sub.Queue, "("+derived)
		}
	}
	for _, alternate := range p.AlternateQueues() {
		shield("shield", alternate.Name, "")
	}
	for _, ladder := range p.Ladders {
		shield("shield", ladder.Name, `\.([0-9]+|due)`)
	}
	for _, retention := range p.Retentions() {
		policy("shield", retention.Stream, "", definition{"max-age": ageText(retention.MaxAge)})
	}
	return shields
}
