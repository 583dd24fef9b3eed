package config

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/expr/filter"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

// maxInProcess keeps a message's retries well inside the broker's consumer timeout.
const maxInProcess = 15 * time.Minute

func (l *loader) resolvePolicy(sub *model.Subscription, known map[model.Name]*policies.Policy) {
	needsInProcess := sub.OrderBy != nil || sub.Queue.Pattern == model.Broadcast
	fallback := defaultPolicy
	if needsInProcess {
		fallback = "in-process"
	}
	sub.PolicyName = cmp.Or(sub.PolicyName, fallback)
	at := l.At(sub, "policy")
	sub.Policy = known[sub.PolicyName]
	if sub.Policy == nil {
		l.Errorf(at, "unknown policy %s%s", at.Quoted(), decode.DidYouMean(string(sub.PolicyName), maps.Keys(known)))
		sub.Policy = known[fallback]
	}
	switch policy := sub.Policy; {
	case policy.Retry == policies.InProcess && policy.Longest() > maxInProcess:
		l.Errorf(at, "policy %q can hold one message for %s of waits and calls, and in process the limit is %s; shorten it", sub.PolicyName, policy.Longest(), maxInProcess)
	case needsInProcess && policy.UsesTiers():
		l.Errorf(at, "an ordered or broadcast subscription needs retry: in_process, which policy %q does not have", sub.PolicyName)
	}
}

func (l *loader) resolvePrefetch(sub *model.Subscription) {
	fallback := 4 * sub.Concurrency
	if sub.Batch != nil {
		batches := 2 // one fills while the other is sent
		if l.Has(sub, "concurrency") {
			batches = sub.Concurrency + 1
		}
		fallback = min(max(fallback, batches*sub.Batch.Size), math.MaxUint16)
	}
	sub.Prefetch = cmp.Or(sub.Prefetch, fallback)
	switch at := l.At(sub, "prefetch"); {
	case sub.Prefetch < sub.Concurrency && !l.Invalid(sub, "concurrency"):
		l.Errorf(at, "prefetch must be at least concurrency, which is %d", sub.Concurrency)
	case sub.Batch != nil && sub.Prefetch < sub.Batch.Size && !l.Invalid(sub.Batch, "size"):
		l.Errorf(at, "prefetch must be at least batch.size, which is %d", sub.Batch.Size)
	}
}

// fitOrderedPrefetch lowers a prefetch now that could not be lowered later without reordering.
func (l *loader) fitOrderedPrefetch(sub *model.Subscription, memory model.Size) {
	if safe := sub.SafePrefetch(memory); sub.Ordered() && sub.Prefetch > safe && memory > 0 {
		l.warnings.Add(l.At(sub, "prefetch", "order_by").Position, "its prefetch is lowered to %d, since no more of its largest messages fit into server.memory; lower their max_size, or raise that", safe)
		sub.Prefetch = safe
	}
}

func (l *loader) checkOrderKey(sub *model.Subscription) {
	if sub.OrderBy != nil && sub.OrderBy.Field != nil && !l.Invalid(sub, "order_by") {
		l.checkDelivered(sub, *sub.OrderBy.Field, l.At(sub, "order_by"))
	}
}

// checkDelivered refuses a field that cannot be read from the subscription's messages.
func (l *loader) checkDelivered(sub *model.Subscription, ref field.Ref, at *decode.Node) {
	if ref.Header() != "" && !l.mayHaveHeader(sub, ref.Header()) {
		l.Errorf(at, "%s %s", ref, doesNotTravel)
	}
}

const doesNotTravel = "does not travel with any of these messages; list it under their headers, or under pass_headers"

// mayHaveHeader takes a name in lower case.
func (l *loader) mayHaveHeader(sub *model.Subscription, name string) bool {
	lists := func(m *model.Message) bool { return m.Carries(name) }
	return l.Invalid(sub, "messages", "faults") || wire.IsReservedHTTP(name) || sub.Passes(name) || slices.ContainsFunc(sub.Messages, lists)
}

// headerUse finds header["name"] and "name" in header, in CEL, and $header["name"] in jq.
var headerUse = regexp.MustCompile(`(?:^|[^\w.])header\[\s*["']([\w-]+)["']\s*\]|["']([\w-]+)["']\s+in\s+header(?:$|[^\w.\[])`)

// checkHeaderUses warns of a header that a program reads, and will never find. It
// cannot refuse one, since it only searches the text.
func (l *loader) checkHeaderUses(sub *model.Subscription, at *decode.Node) {
	var names []string
	for _, use := range headerUse.FindAllStringSubmatch(at.Text, -1) {
		if name := strings.ToLower(cmp.Or(use[1:]...)); !l.mayHaveHeader(sub, name) && !slices.Contains(names, name) {
			names = append(names, name)
			l.warnings.Add(at.Position, "%s reads the header %s, which %s", at.Name(), name, doesNotTravel)
		}
	}
}

// checkPriorities warns of a priority that lets a message overtake in an ordered queue.
func (l *loader) checkPriorities(sub *model.Subscription) {
	for _, message := range sub.Messages {
		if sub.Ordered() && message.AMQP != nil && message.AMQP.Priority != nil && message.AMQP.Priority.Ref != nil {
			l.warnings.Add(l.At(sub, "order_by", "concurrency").Position, "message %q has a priority, with which one event can overtake another in the queue", message.Name)
		}
	}
}

func (l *loader) resolveFilter(sub *model.Subscription) {
	at := l.At(sub, "filter")
	if !l.Has(sub, "filter") || at.Invalid {
		return
	}
	compiled, err := filter.Compile(string(sub.FilterText))
	if syntax, ok := errors.AsType[*filter.SyntaxError](err); ok && strings.Contains(at.Text, "${") {
		syntax.Reason = "check the quotes around what a variable brings in" // the real reason may quote a secret
	}
	if err != nil {
		l.Errorf(at, "%s %v", at.Name(), err)
	}
	sub.Filter = compiled
	l.checkHeaderUses(sub, at)
}

func (l *loader) resolveResponse(routes *model.Routes, sub *model.Subscription) {
	for _, message := range sub.Messages {
		domain := routes.Encryption[message.Encryption]
		if sub.Reply && message.Reply == nil && domain != nil && domain.Mode == model.Sealed {
			l.Errorf(l.At(sub, "reply"), "message %q is sealed, so it needs reply.encryption", message.Name)
		}
	}
	if sub.ForwardName == "" {
		return
	}
	at := l.At(sub, "forward")
	sub.Forward = routes.Messages[sub.ForwardName]
	switch {
	case sub.Forward == nil && !l.Invalid(routes, "messages"):
		l.Errorf(at, "unknown message %s%s", at.Quoted(), decode.DidYouMean(string(sub.ForwardName), maps.Keys(routes.Messages)))
	case sub.Reply:
		l.Errorf(at, "the webhook's response cannot be both the reply and a forward")
	case sub.Forward != nil && (!sub.Forward.Confirm || sub.Forward.Reply != nil):
		l.Errorf(at, "a forward is confirmed and awaits no reply, so its message cannot have confirm: false or reply")
	}
}

// checkCycles refuses forwards and faults through which a message could cause itself.
func (l *loader) checkCycles(routes *model.Routes) {
	subscribers := map[*model.Message][]*model.Subscription{}
	for _, sub := range model.Sorted(routes.Subscriptions) {
		for _, message := range sub.Messages {
			subscribers[message] = append(subscribers[message], sub)
		}
	}
	verbatim := map[model.Short]*model.Subscription{} // by queue
	for _, sub := range routes.Subscriptions {
		if sub.Verbatim != nil {
			verbatim[sub.Queue.Name] = sub
		}
	}
	for _, message := range routes.Messages {
		if sub := verbatim[message.Queue]; sub != nil {
			subscribers[message] = append(subscribers[message], sub)
		}
	}
	done := map[*model.Message]bool{nil: true} // nil stands for no forward, or no fault
	var path []string
	var visit func(*model.Message, *model.Subscription)
	visit = func(message *model.Message, via *model.Subscription) {
		if done[message] {
			return
		}
		name := string(message.Name)
		if start := slices.Index(path, name); start >= 0 {
			l.Errorf(l.At(via, "forward", "messages", "faults"), "this makes a cycle: %s -> %s", strings.Join(path[start:], " -> "), name)
			return
		}
		path = append(path, name)
		for _, sub := range subscribers[message] {
			visit(sub.Forward, sub)
			visit(message.Fault, sub)
		}
		path = path[:len(path)-1]
		done[message] = true
	}
	for _, message := range model.Sorted(routes.Messages) {
		visit(message, nil)
	}
}
