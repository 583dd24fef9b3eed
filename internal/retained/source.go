package retained

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// source is the part of one stream that a replay has yet to send.
type source struct {
	*topology.Retention
	kind      topology.ExchangeType
	bindings  []topology.Binding // the subscription's, on the stream's exchange
	prefetch  int
	next, end int64 // offsets; end is past the last
}

// readAhead bounds the bytes that a replay holds ahead of its reading, if each message is as large as it may be.
const readAhead = 64 << 20

// sourcesOf lists the streams of a subscription's messages, and notes those messages that have none.
func sourcesOf(sub *model.Subscription) (sources []source, notes []string, err error) {
	bindings := sub.Topology.Bindings
	if external := sub.Topology.External; external != nil {
		bindings = external.Presumed
	}
	for _, message := range sub.Messages {
		switch r := message.Retention; {
		case r == nil:
			notes = append(notes, fmt.Sprintf("Message %s has no retain, so none of its events is replayed.", message.Name))
		case !slices.ContainsFunc(sources, func(s source) bool { return s.Stream == r.Stream }):
			others := func(b topology.Binding) bool { return b.Exchange != r.Exchange }
			sources = append(sources, source{Retention: r, kind: message.ExchangeType, bindings: slices.DeleteFunc(slices.Clone(bindings), others)})
		}
	}
	switch {
	case sub.Topology.Broadcast:
		return nil, nil, RequestError("a broadcast subscription has a queue on each replica, so nothing can be replayed to it")
	case sources == nil:
		return nil, nil, RequestError(fmt.Sprintf("none of the messages of subscription %s has retain; add it, and the events from then on can be replayed", sub.Name))
	}
	for i := range sources {
		sources[i].prefetch = int(min(max(readAhead/int64(sub.MaxSize())/int64(len(sources)), 4), 1024))
	}
	return sources, notes, nil
}

func (s *source) takes(m *wire.Message) bool {
	return slices.ContainsFunc(s.bindings, func(b topology.Binding) bool { return b.Takes(s.kind, m.RoutingKey, m.Headers) })
}

// resumeText lists what is left of each source, as exchange:next-end. A shell needs no quotes for it.
func resumeText(sources []source) string {
	var parts []string
	for _, s := range sources {
		if s.next < s.end {
			parts = append(parts, fmt.Sprintf("%s:%d-%d", url.QueryEscape(s.Exchange), s.next, s.end))
		}
	}
	return strings.Join(parts, ",")
}

var resumePart = regexp.MustCompile(`^([^:]+):(\d{1,18})-(\d{1,18})$`)

// resume undoes resumeText.
func resume(sources []source, text string) error {
	for part := range strings.SplitSeq(text, ",") {
		match := resumePart.FindStringSubmatch(part)
		i := slices.IndexFunc(sources, func(s source) bool { return match != nil && url.QueryEscape(s.Exchange) == match[1] })
		if i < 0 {
			return RequestError("resume must be what an earlier replay to this subscription has given")
		}
		sources[i].next, _ = strconv.ParseInt(match[2], 10, 64) // the pattern has checked both
		sources[i].end, _ = strconv.ParseInt(match[3], 10, 64)
		sources[i].end = max(sources[i].end, sources[i].next)
	}
	return nil
}
