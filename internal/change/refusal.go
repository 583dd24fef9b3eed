package change

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
)

// Refusal is a part of a change that the broker will not take.
type Refusal struct {
	Reason string   `json:"reason"`
	Steps  []string `json:"steps"` // that get there all the same

	subject string // the exchange or the queue, as the reason starts with it
}

// AddRefusal adds what the broker itself has said, unless that is about something already refused.
func (r *Report) AddRefusal(reason string) {
	if !slices.ContainsFunc(r.Refused, func(known Refusal) bool { return known.subject != "" && strings.HasPrefix(reason, known.subject) }) {
		r.Refused = append(r.Refused, Refusal{Reason: reason, Steps: []string{}})
	}
}

// refusals finds the exchanges and queues that keep their names and change their settings.
func refusals(old, next *model.Routes) []Refusal {
	refused := []Refusal{}
	exchanges := map[string]topology.Exchange{}
	for _, e := range old.Plan().Exchanges {
		exchanges[e.Name] = e
	}
	for _, e := range next.Plan().Exchanges {
		if was, existed := exchanges[e.Name]; existed && !was.External && !e.External && (was.Type != e.Type || was.Alternate != e.Alternate) {
			subject := fmt.Sprintf("exchange %q", e.Name)
			refused = append(refused, Refusal{
				subject: subject, Reason: subject + " cannot change its type or its alternate exchange",
				Steps: []string{"Give its messages another exchange, and reload. The subscriptions are bound to the new one before they leave the old."},
			})
		}
	}
	existing := byQueue(old)
	for _, sub := range model.Sorted(next.Subscriptions) {
		was := existing[sub.Topology.Queue]
		if was == nil {
			continue
		}
		before, after := was.Topology.Main(), sub.Topology.Main()
		if before.Exclusive != after.Exclusive || before.Exclusive && was.Topology.Type != sub.Topology.Type {
			before, after = was.Topology.DeadLetters(), sub.Topology.DeadLetters()
		}
		if changed := changedArguments(before, after); changed != nil {
			subject := fmt.Sprintf("queue %q", after.Name)
			refused = append(refused, Refusal{
				subject: subject, Reason: fmt.Sprintf("%s cannot change its %s, so subscription %s needs a new queue", subject, strings.Join(changed, " and "), sub.Name),
				Steps: migration(was, sub),
			})
		}
	}
	return refused
}

func changedArguments(before, after topology.Queue) (names []string) {
	if before.Type != after.Type {
		return []string{"x-queue-type"} // from which other differences follow
	}
	was, is := before.Arguments(), after.Arguments()
	all := maps.Clone(was)
	maps.Copy(all, is)
	for name := range model.Sorted(all) {
		if was[name] != is[name] {
			names = append(names, name)
		}
	}
	return names
}

// migration moves a subscription to a new queue in two reloads, while a copy drains the old one.
func migration(was, sub *model.Subscription) []string {
	queue, drainer := sub.Topology.Queue, string(sub.Name)+"-old"
	first := fmt.Sprintf("On subscription %s, set queue.name: %q.", sub.Name, queue+".2")
	copied := fmt.Sprintf("queue.name: %q", queue)
	if sub.Queue.External {
		first = fmt.Sprintf("Rename subscription %[1]s to %[1]s-2, and keep its queue.name: %[2]q.", sub.Name, sub.Queue.Name)
		copied = fmt.Sprintf("queue: {name: %q, type: %s, single_active: true}", queue, was.Topology.Type)
	}
	for _, message := range sub.Messages {
		if string(message.Queue) == queue {
			first += fmt.Sprintf(" On message %s, set queue: %q.", message.Name, queue+".2")
		}
	}
	last := "remove " + drainer
	if sub.Ordered() && !sub.Topology.Broadcast {
		first += " Also set paused: true on it, so that nothing overtakes what is in the old queue."
		last += " and paused: true"
	}
	return []string{
		fmt.Sprintf("%s Add a subscription %s, as %s is in the older file, but with %s and bind: []. Reload.", first, drainer, was.Name, copied),
		fmt.Sprintf(`When "gateway status" shows no backlog, retries or dead letters for %s, %s. Reload. "gateway topology prune --from" the file of step 1 then deletes the old queues.`, drainer, last),
	}
}
