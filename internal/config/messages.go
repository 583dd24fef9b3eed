package config

import (
	"cmp"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/expr/schema"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

func (l *loader) resolveMessages(routes *model.Routes) {
	if len(routes.Messages)+len(routes.Subscriptions) == 0 && !l.Invalid(routes, "messages", "subscriptions") {
		l.Errorf(l.At(routes, "messages"), `the file needs "messages" or "subscriptions", with at least one entry`)
	}
	byType, byExchange := map[model.Short]*model.Message{}, map[model.Short]*model.Message{}
	for name, message := range model.Sorted(routes.Messages) {
		message.Name = name
		message.Type = cmp.Or(message.Type, model.Short(name))
		l.resolveHeaders(message)
		l.resolveAddress(message)
		l.resolveSource(message)
		l.resolveEncryption(routes, message)
		l.resolveContent(message)
		l.resolveProperties(message)
		l.resolveReply(routes, message)
		l.checkDelay(message)
		message.Fault = l.faultOf(message, model.Short(routes.Broker.FaultExchange))

		if other := byType[message.Type]; other != nil {
			l.Errorf(l.At(message, "type"), "message %q has the same type; a type must name one message", other.Name)
		}
		byType[message.Type] = message

		first := cmp.Or(byExchange[message.Exchange], message)
		byExchange[message.Exchange] = first
		l.checkSharedExchange(first, message)
		l.resolveRetention(routes, first, message)
	}
	routes.ByType = map[string]*model.Message{}
	for _, message := range routes.Messages {
		routes.ByType[string(message.Type)] = message
		if fault := message.Fault; fault != nil && fault.Type != "" {
			routes.ByType[string(fault.Type)] = fault
		}
		if other := byType[model.Short(wire.FaultType(string(message.Type)))]; other != nil && message.Fault != nil {
			l.Errorf(l.At(other, "type"), "the faults of message %q have this type; subscribe to them with faults", message.Name)
		}
	}
}

func (l *loader) resolveHeaders(message *model.Message) {
	for i, header := range message.Headers {
		switch strings.Index(string(header), "*") {
		case -1:
			message.HeaderNames = append(message.HeaderNames, string(header))
		case 0:
			l.warnings.Add(l.At(message, "headers").Item(i).Position, `a glob that starts with "*" passes nothing; give it a prefix, as in X-Tenant-*`)
		default:
			message.HeaderGlobs = append(message.HeaderGlobs, model.HeaderGlob(header))
		}
	}
}

// checkSharedExchange makes two messages agree on the exchange that they share.
func (l *loader) checkSharedExchange(first, message *model.Message) {
	switch {
	case l.Invalid(first, "exchange_type", "external", "alternate_exchange", "retain") || l.Invalid(message, "retain"):
	case first.ExchangeType != message.ExchangeType:
		l.Errorf(l.At(message, "exchange_type", "exchange"), "message %q has the same exchange as a %s exchange; it can have only one exchange_type", first.Name, first.ExchangeType)
	case first.External != message.External:
		l.Errorf(l.At(message, "external", "exchange"), "message %q has the same exchange; set external: true on both, or on neither", first.Name)
	case first.AlternateExchange != message.AlternateExchange:
		l.Errorf(l.At(message, "alternate_exchange", "exchange"), "message %q has the same exchange; give both the same alternate_exchange", first.Name)
	case first.Retain != message.Retain && message.Exchange != "":
		l.Errorf(l.At(message, "retain", "exchange"), "message %q has the same exchange, which is retained as a whole; give both the same retain, or different exchanges", first.Name)
	}
}

func (l *loader) resolveAddress(message *model.Message) {
	if message.External {
		l.RefuseKeys(message, "cannot go with external: true, since the exchange's arguments are its owner's", "alternate_exchange")
	}
	if message.Mandatory || message.Reply != nil {
		l.RefuseKeys(message, "takes every event, so it cannot go with mandatory: true or with reply", "alternate_exchange", "retain")
	}
	if message.Retain > 0 {
		l.RefuseKeys(message, "would get nothing, since the stream of retain takes every event; remove one of the two", "alternate_exchange")
	}
	if !message.Confirm && (message.Mandatory || l.Has(message, "queue")) {
		l.Errorf(l.At(message, "confirm"), "confirm: false answers before the broker does, so the message cannot be mandatory or have a queue")
	}
	if !l.Has(message, "queue") {
		message.Exchange = cmp.Or(message.Exchange, model.Short(message.Name))
		if !l.Has(message, "routing_key") {
			message.RoutingKey = field.Literal(string(message.Name))
		}
		return
	}
	l.RefuseKeys(message, `cannot go with "queue", which is the message's whole address`, "exchange", "exchange_type", "routing_key", "external", "alternate_exchange", "retain")
	if l.Has(message, "mandatory") && !message.Mandatory {
		l.Errorf(l.At(message, "mandatory"), "a message with a queue is always mandatory")
	}
	message.Exchange, message.RoutingKey, message.Mandatory = "", field.Literal(string(message.Queue)), true
}

func (l *loader) resolveContent(message *model.Message) {
	for key, ref := range map[string]*field.Ref{"id": message.ID, "correlation_id": message.CorrelationID} {
		if ref != nil {
			l.usePublishedField(message, *ref, l.At(message, key))
		}
	}
	for _, ref := range message.RoutingKey.Refs() {
		l.usePublishedField(message, ref, l.At(message, "routing_key"))
	}
	if message.Content == model.Opaque {
		l.RefuseKeys(message, "needs content: json", "schema")
		if message.Format == model.Envelope {
			l.Errorf(l.At(message, "format"), "an envelope needs content: json")
		}
	}
	at := l.At(message, "schema")
	if message.SchemaFile != "" && !at.StandIn {
		compiled, err := schema.Compile(l.pathAt(at, message.SchemaFile), l.options.read.readText)
		if err != nil {
			l.Errorf(at, "the schema does not load: %v", err)
		}
		message.Schema = compiled
	}
}

func (l *loader) resolveReply(routes *model.Routes, message *model.Message) {
	reply := message.Reply
	if reply == nil {
		return
	}
	if !message.Confirm || l.Has(message, "mandatory") && !message.Mandatory {
		l.Errorf(l.At(message, "confirm", "mandatory"), "a request is always confirmed and mandatory")
	}
	l.RefuseKeys(message, "is not for a request, which has reply.timeout", "timeout")
	message.Mandatory = true
	reply.Type = cmp.Or(reply.Type, message.DefaultReplyType())

	domain, at := routes.Encryption[message.Encryption], l.At(reply, "encryption")
	switch {
	case !l.Has(reply, "encryption") && domain != nil && domain.Mode == model.Sealed:
		l.Errorf(at, "a requester cannot read a sealed domain, so the reply must name its own encryption")
	case !l.Has(reply, "encryption"):
		reply.Encryption, reply.Keyring = message.Encryption, message.Keyring
	case decode.NormalKey(string(reply.Encryption)) != plaintext:
		reply.Keyring = l.keyring(routes, reply.Encryption, at)
	case domain != nil:
		l.Errorf(at, "the reply to an encrypted request must be encrypted too")
	}
	reply.Readable = l.canDecrypt(routes, reply.Encryption)
}

// faultOf builds the message that announces a dead letter of failed, so that a
// subscription can bind and read it like any other. It returns nil if faults are off.
func (l *loader) faultOf(failed *model.Message, exchange model.Short) *model.Message {
	fault := &model.Message{
		Name: "Fault<" + failed.Name + ">", Type: model.Short(wire.FaultType(string(failed.Type))),
		Exchange: exchange, ExchangeType: topology.Topic, RoutingKey: field.Literal(string(failed.Type)), Content: model.JSON,
	}
	switch {
	case failed.FaultQueue != "":
		fault.Exchange, fault.Queue, fault.RoutingKey = "", failed.FaultQueue, field.Literal(string(failed.FaultQueue))
	case exchange == "":
		return nil
	}
	l.ShareNode(fault, failed)
	return fault
}

// usePublishedField checks a field that the message reads from each publish.
func (l *loader) usePublishedField(message *model.Message, ref field.Ref, at *decode.Node) {
	l.checkNoCredential(message, ref.Header(), at)
	message.ReadsBody = message.ReadsBody || ref.BodyKeys() != nil
}
