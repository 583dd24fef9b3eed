package topology

// Definitions is a plan in the JSON format that "rabbitmqctl import_definitions" reads.
type Definitions struct {
	Exchanges []definition `json:"exchanges"`
	Queues    []definition `json:"queues"`
	Bindings  []definition `json:"bindings"`
	Policies  []definition `json:"policies"`

	vhost string
}

type definition = map[string]any

// Definitions exports the plan and some streams. It leaves out what is external, and broadcast queues, which belong to a connection.
func (p Plan) Definitions(vhost, service string, streams []Stream) Definitions {
	d := Definitions{[]definition{}, []definition{}, []definition{}, p.shields(vhost, service), vhost}
	for _, e := range p.Exchanges {
		if !e.External {
			d.addExchange(e)
		}
	}
	for _, alternate := range p.AlternateQueues() {
		d.addQueue(alternate)
	}
	for _, sub := range p.Subscriptions {
		if !sub.Broadcast {
			d.addQueue(sub.Main(), sub.Bindings...)
		}
		d.addQueue(sub.DeadLetters())
		for i := range sub.Tiers {
			d.addQueue(sub.Tier(i))
		}
	}
	for _, ladder := range p.Ladders {
		d.addLadder(ladder)
	}
	for _, retention := range p.Retentions() {
		d.addQueue(retention.Queue(), retention.Bindings()...)
	}
	for _, stream := range streams {
		d.addQueue(stream.Queue())
	}
	return d
}

func (d *Definitions) addExchange(e Exchange) {
	d.Exchanges = append(d.Exchanges, definition{
		"vhost": d.vhost, "name": e.Name, "type": e.Type, "durable": true, "auto_delete": false, "internal": false, "arguments": e.Arguments(),
	})
}

func (d *Definitions) addQueue(q Queue, bindings ...Binding) {
	d.Queues = append(d.Queues, definition{"vhost": d.vhost, "name": q.Name, "durable": true, "auto_delete": false, "arguments": q.Arguments()})
	if q.Exchange != "" {
		d.addExchange(Exchange{Name: q.Exchange, Type: Fanout})
		bindings = append([]Binding{{Exchange: q.Exchange}}, bindings...)
	}
	for _, b := range bindings {
		d.addLink(Link{Binding: b, To: q.Name})
	}
}

func (d *Definitions) addLink(link Link) {
	kind := "queue"
	if link.ToExchange {
		kind = "exchange"
	}
	d.Bindings = append(d.Bindings, definition{
		"vhost": d.vhost, "source": link.Exchange, "destination": link.To, "destination_type": kind, "routing_key": link.Key, "arguments": link.Match.Arguments(),
	})
}

func (d *Definitions) addLadder(ladder Ladder) {
	for _, e := range ladder.Sorters() {
		d.addExchange(e)
	}
	for _, q := range ladder.Queues() {
		d.addQueue(q)
	}
	for _, link := range ladder.Links() {
		d.addLink(link)
	}
}
