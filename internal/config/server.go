package config

import (
	"cmp"
	"maps"
)

// checkAccess refuses messages that strangers could publish, unless that is meant.
func (l *loader) checkAccess(routes *Routes) {
	var open, sourced *Message
	for _, message := range Sorted(routes.Messages) {
		if message.has("source") {
			sourced = cmp.Or(sourced, message)
		} else {
			open = cmp.Or(open, message)
		}
	}
	switch server, hasClients := &routes.Server, len(routes.Clients) > 0; {
	case hasClients && server.Anonymous:
		l.warnings.add(server.at("anonymous").at, "anonymous has no effect, because the file has clients: every publish needs a token")
	case hasClients || server.Anonymous || open == nil && sourced != nil || server.faulty("anonymous") || routes.faulty("clients"):
	case !server.Listen.IsLoopback():
		l.fault(server.at("listen"), `anyone who can reach this address could publish; add "clients", or set server.anonymous to true`)
	case sourced != nil:
		l.fault(sourced.at("source"), `whatever lets the provider in would let anyone publish %q; add "clients", or set server.anonymous to true`, open.Name)
	}
}

func (l *loader) resolveAdmin(admin *Admin) {
	if !admin.Listen.IsLoopback() && !admin.has("token") {
		l.fault(admin.at("listen"), `anyone who can reach this address could read and purge dead letters; add admin.token ("gateway keygen token" makes one)`)
	}
}

func (l *loader) resolveBroker(broker *Broker) {
	broker.TLS = l.clientTLS(&broker.TLSFiles, nil)
	for i, url := range broker.URLs {
		switch at := broker.at("url").item(i); {
		case url.Scheme() == "memory" && len(broker.URLs) > 1:
			l.fault(at, "memory:// cannot be one of several nodes")
		case url.Scheme() == "amqp" && broker.TLS != nil:
			l.fault(at, "broker.tls is set, but this url would connect without TLS; use amqps://")
		}
	}
}

func (l *loader) resolveDedup(dedup *Dedup) {
	switch {
	case dedup.Store == nil && dedup.has("window"):
		l.fault(dedup.at(), `dedup needs "store"`)
	case dedup.Store != nil && dedup.Store.File != "":
		dedup.Store.File = l.path(dedup.Store.File)
	}
}

func (l *loader) resolveClients(routes *Routes) {
	owners := map[Token]Name{}
	for name, client := range Sorted(routes.Clients) {
		client.Name, client.Messages = name, map[Name]bool{}
		for _, message := range l.matchMessages(routes, client.Publish, client.at("publish")) {
			client.Messages[message.Name] = true
		}
		for i, token := range client.Tokens {
			if owner, taken := owners[token]; taken && owner != name {
				l.fault(client.at("token").item(i), "client %q has the same token; give each client its own", owner)
			}
			owners[token] = name
		}
	}
}

// matchMessages returns the messages that a list of globs names, in order of name.
func (l *loader) matchMessages(routes *Routes, globs []Glob, list *node) []*Message {
	matched := map[Name]*Message{}
	for i, glob := range globs {
		if message := routes.Messages[Name(glob)]; message != nil {
			matched[message.Name] = message
			continue
		}
		found := false
		for name, message := range routes.Messages {
			if glob.matches(name) {
				matched[name], found = message, true
			}
		}
		if at := list.item(i); !found && !routes.faulty("messages") {
			l.fault(at, "no message matches %s%s", at.quoted(), didYouMean(string(glob), maps.Keys(routes.Messages)))
		}
	}
	var messages []*Message
	for _, message := range Sorted(matched) {
		messages = append(messages, message)
	}
	return messages
}

// AddClient lets the holder of a token publish every message. Call it before the routes are in use.
func (r *Routes) AddClient(name Name, token string) {
	client := &Client{Name: name, Tokens: []Token{{secret[string]{token}}}, Messages: map[Name]bool{}}
	for message := range r.Messages {
		client.Messages[message] = true
	}
	r.Clients[name] = client
}
func (l *loader) resolveOutbox(routes *Routes) {
	if box := &routes.Outbox; box.Path != "" {
		box.Path = l.path(box.Path)
	} else if box.has("max_size") {
		l.fault(box.at(), `outbox needs "path"`)
	}
	for _, message := range routes.Messages {
		switch at := message.at("outbox"); {
		case !message.Outbox:
		case !routes.Outbox.has("path") && !routes.Outbox.has("max_size"):
			l.fault(at, "this needs a file, on a disk that lasts; add outbox: {path: outbox.db} at the top level")
		case !message.Confirm || message.Reply != nil:
			l.fault(at, "an outbox cannot go with confirm: false or with reply")
		}
	}
}
