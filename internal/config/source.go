package config

import (
	"slices"

	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/model"
)

// resolveSource parses a source's secrets, and gives the message its provider's defaults.
func (l *loader) resolveSource(message *model.Message) {
	source := message.Source
	if source == nil || source.Provider.Provider() == nil {
		return
	}
	provider := source.Provider.Provider()
	for i, text := range source.Secrets {
		key, err := provider.Key(text.Reveal())
		at := l.At(source, "secret").Item(i)
		if err != nil && at.StandIn {
			key = []byte(text.Reveal())
		} else if err != nil {
			l.Errorf(at, "secret %v", err)
		}
		source.AddKey(key)
	}
	l.RefuseKeys(message, "cannot go with source", "reply")
	for _, name := range provider.Headers {
		if !slices.Contains(message.HeaderNames, name) {
			message.HeaderNames = append(message.HeaderNames, name)
		}
	}
	if !l.Has(message, "content") {
		message.Content = model.Opaque
	}
	if !l.Has(message, "max_size") {
		message.MaxSize = largestMaxSize
	}
	if !l.Has(message, "timeout") {
		message.Timeout = provider.Timeout
	}
	if !l.Has(message, "routing_key") && !l.Has(message, "queue") {
		message.RoutingKey = field.WithEventType(string(message.Name))
	}
}
