package status

import "github.com/hopgate/hopgate/internal/model"

// BlankReport lists the messages and subscriptions, with nothing known of them yet.
func BlankReport(routes *model.Routes) Report {
	report := Report{Service: string(routes.Service), Messages: []Message{}, Subscriptions: []Subscription{}}
	for name := range model.Sorted(routes.Messages) {
		report.Messages = append(report.Messages, Message{Name: string(name)})
	}
	for name, sub := range model.Sorted(routes.Subscriptions) {
		entry := Subscription{Name: string(name), Queue: sub.Topology.Queue, Forward: string(sub.ForwardName), Broadcast: sub.Topology.Broadcast, Messages: []string{}}
		if sub.Queue.External {
			entry.ExternalQueue = string(sub.Queue.Name)
		}
		for _, message := range sub.Messages {
			entry.Messages = append(entry.Messages, string(message.Name))
		}
		report.Subscriptions = append(report.Subscriptions, entry)
	}
	if routes.CanDelay() {
		report.Delayed = &Delayed{}
	}
	report.Retained = blankRetained(routes)
	return report
}
