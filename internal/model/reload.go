package model

import (
	"crypto/tls"
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/broker/topology"
)

// CheckReload returns an error if next changes a key that needs a restart. The rest of
// next cannot be applied alone, because it was validated against that key's new value.
func (r *Routes) CheckReload(next *Routes) error {
	if keys := r.RestartKeys(next); len(keys) > 0 {
		return fmt.Errorf("changing %s needs a restart; restart the gateway, or undo that to reload the rest", strings.Join(keys, ", "))
	}
	return nil
}

// RestartKeys lists the keys that next changes, and that no reload can.
func (r *Routes) RestartKeys(next *Routes) (keys []string) {
	for _, key := range []string{"service", "server", "admin", "broker", "dedup", "outbox", "history"} {
		index := fieldsByKey(reflect.TypeFor[Routes]())[key].Index
		keys = append(keys, differences(key, reflect.ValueOf(*r).FieldByIndex(index), reflect.ValueOf(*next).FieldByIndex(index))...)
	}
	keys = slices.DeleteFunc(keys, func(key string) bool {
		return slices.Contains([]string{"server.anonymous", "server.tls.cert", "server.tls.key", "server.tls.client_ca", "admin.token", "broker.fault_exchange"}, key) ||
			strings.HasPrefix(key, "broker.tls.") || key == "broker.url" && r.Broker.InMemory() == next.Broker.InMemory()
	})
	if (r.Server.TLS == nil) != (next.Server.TLS == nil) {
		keys = append(keys, "server.tls")
	}
	return keys
}

// SameDelivery reports whether a running subscription can take the settings of next
// without restarting its consumer. Only its messages, their encryption keys and its bindings may differ.
func (sub *Subscription) SameDelivery(next *Subscription) bool {
	changed := slices.DeleteFunc(differences("", reflect.ValueOf(sub), reflect.ValueOf(next)), func(key string) bool {
		return key == ".messages" || key == ".faults" || key == ".bind"
	})
	samePlaceholders := slices.Equal(sub.Target.Refs(), next.Target.Refs()) && maps.Equal(sub.HeaderFields, next.HeaderFields)
	return len(changed) == 0 && samePlaceholders && reflect.DeepEqual(sub.Policy, next.Policy) && sameTLS(sub.TLS, next.TLS)
}

func sameTLS(a, b *tls.Config) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameChain := func(a, b tls.Certificate) bool { return reflect.DeepEqual(a.Certificate, b.Certificate) }
	return a.RootCAs.Equal(b.RootCAs) && slices.EqualFunc(a.Certificates, b.Certificates, sameChain)
}

// differences lists the keys at or below key whose values differ between a and b.
func differences(key string, a, b reflect.Value) (keys []string) {
	if a.Kind() == reflect.Pointer && !a.IsNil() && !b.IsNil() {
		return differences(key, a.Elem(), b.Elem())
	}
	if fields := fieldsByKey(a.Type()); len(fields) > 0 {
		for name, field := range Sorted(fields) {
			keys = append(keys, differences(key+"."+name, a.FieldByIndex(field.Index), b.FieldByIndex(field.Index))...)
		}
		return keys
	}
	if !reflect.DeepEqual(comparableForm(a), comparableForm(b)) {
		return []string{key}
	}
	return nil
}

// fieldsByKey returns the fields that the routes file sets, or none if t is not a struct.
func fieldsByKey(t reflect.Type) map[string]reflect.StructField {
	if t.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.StructField{}
	for field := range t.Fields() {
		if key := field.Tag.Get("yaml"); key != "" {
			fields[key] = field
		}
	}
	return fields
}

// comparableForm returns the source text of a struct that was parsed from text, and
// any other value as it is.
func comparableForm(value reflect.Value) any {
	if compiled, ok := reflect.TypeAssert[encoding.TextMarshaler](value); ok && value.Kind() == reflect.Struct {
		text, _ := compiled.MarshalText()
		return text
	}
	return value.Interface()
}

// PlanToTrimNow lists the subscriptions of r with the bindings that a reload to next may
// remove at once. It leaves out those of a message whose exchange or routing key changes,
// because publishes under way, and replicas that have not reloaded, still use them.
func (r *Routes) PlanToTrimNow(next *Routes) topology.Plan {
	var plan topology.Plan
	for name, sub := range Sorted(r.Subscriptions) {
		trimmed := sub.Topology
		nextSub := next.Subscriptions[name]
		for _, old := range sub.Messages {
			updated := next.ByType[string(old.Type)]
			stillListed := nextSub != nil && slices.Contains(nextSub.Messages, updated)
			if !stillListed || sameAddress(old, updated) {
				continue
			}
			trimmed.Bindings = slices.DeleteFunc(slices.Clone(trimmed.Bindings), old.MayReach)
			trimmed.Unmerged = slices.DeleteFunc(slices.Clone(trimmed.Unmerged), old.MayReach)
		}
		plan.Subscriptions = append(plan.Subscriptions, trimmed)
	}
	plan.Exchanges = r.Plan().Exchanges // for their streams
	return plan
}

func sameAddress(a, b *Message) bool {
	return a.Exchange == b.Exchange && a.RoutingKey.String() == b.RoutingKey.String() &&
		(a.ExchangeType != topology.Headers || slices.Equal(a.Headers, b.Headers) && reflect.DeepEqual(a.AMQP, b.AMQP))
}

// RolloutTime is how long replicas may run different routes while a change reaches them all.
const RolloutTime = 2 * time.Minute
