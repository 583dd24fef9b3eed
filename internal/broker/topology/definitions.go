package topology

// Definitions is a plan in the JSON format that "rabbitmqctl import_definitions" reads.
type Definitions struct {
	Exchanges []definition `json:"exchanges"`
	Queues    []definition `json:"queues"`
	Bindings  []definition `json:"bindings"`
	Policies  []definition `json:"policies"`
}

type definition = map[string]any

// Definitions exports the plan and some streams. It leaves out what is external, and broadcast queues, which belong to a connection.
func (p Plan) Definitions(vhost, service string, streams []Stream) Definitions {
	d := Definitions{[]definition{}, []definition{}, []definition{}, p.shields(vhost, service)}
	exchange := func(e Exchange) {
		d.Exchanges = append(d.Exchanges, definition{
			"vhost": vhost, "name": e.Name, "type": e.Type, "durable": true, "auto_delete": false, "internal": false, "arguments": e.Arguments(),
		})
	}
	queue := func(q Queue, bindings ...Binding) {
		d.Queues = append(d.Queues, definition{"vhost": vhost, "name": q.Name, "durable": true, "auto_delete": false, "arguments": q.Arguments()})
		if q.Exchange != "" {
			exchange(Exchange{Name: q.Exchange, Type: Fanout})
			bindings = append([]Binding{{Exchange: q.Exchange}}, bindings...)
		}
		for _, b := range bindings {
			d.Bindings = append(d.Bindings, definition{
				"vhost": vhost, "source": b.Exchange, "destination": q.Name, "destination_type": "queue", "routing_key": b.Key, "arguments": b.Match.Arguments(),
			})
		}
	}
	for _, e := range p.Exchanges {
		if !e.External {
			exchange(e)
		}
	}
	for _, alternate := range p.AlternateQueues() {
		queue(alternate)
	}
	for _, sub := range p.Subscriptions {
		if !sub.Broadcast {
			queue(sub.Main(), sub.Bindings...)
		}
		queue(sub.DeadLetters())
		for i := range sub.Tiers {
			queue(sub.Tier(i))
		}
	}
	for _, stream := range streams {
		queue(stream.Queue())
	}
	return d
}
