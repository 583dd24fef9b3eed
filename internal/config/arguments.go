package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/config/decode"
	"github.com/hopgate/hopgate/internal/model"
)

// argument describes a queue argument that a routes file may add.
type argument struct {
	only    topology.QueueType // "" for either type
	most    int64              // of a number, which is at least 1
	choices []string           // of a text
}

// allowedArguments is a closed list, because the broker takes any misspelt argument without a
// word, and a plugin's may drop messages.
var allowedArguments = map[string]argument{
	topology.ArgMaxLength:         {most: math.MaxInt64},
	topology.ArgMaxBytes:          {most: math.MaxInt64},
	topology.ArgDelay:             {most: 315_360_000_000}, // the broker's limit of ten years
	topology.ArgMaxPriority:       {most: 255, only: topology.Classic},
	"x-overflow":                  {choices: []string{"reject-publish"}},
	"x-queue-leader-locator":      {choices: []string{"client-local", "balanced"}},
	"x-queue-mode":                {choices: []string{"default", "lazy"}, only: topology.Classic},
	"x-queue-version":             {most: 2, only: topology.Classic},
	"x-quorum-initial-group-size": {most: 99, only: topology.Quorum},
}

// refusedArguments gives the reason for those that people are likely to try.
var refusedArguments = map[string]string{
	"x-expires":                 "would delete the queue with its messages",
	"x-dead-letter-exchange":    "would take dead letters out of the gateway's sight",
	"x-dead-letter-routing-key": "is set by the gateway",
	"x-dead-letter-strategy":    "is set by the gateway",
	"x-delivery-limit":          "would count each restart of the gateway as a failure; use a policy's max_attempts",
	"x-queue-type":              "is set by queue.type",
	"x-single-active-consumer":  "is set by queue.single_active",
}

// queueArguments returns a subscription's extra arguments with their AMQP types, or nil.
func (l *loader) queueArguments(sub *model.Subscription) (extra map[string]any) {
	for written, text := range model.Sorted(sub.Queue.Arguments) {
		name, at := strings.ToLower(written), l.At(&sub.Queue, "arguments").Entry(written)
		value, err := parseArgument(sub.Topology, name, text)
		if extra[name] != nil {
			err = errors.New("is set twice")
		}
		if err != nil {
			l.Errorf(at, "%s %v", at.Name(), err)
			continue
		}
		if extra == nil {
			extra = map[string]any{}
		}
		extra[name] = value
	}
	return extra
}

func parseArgument(sub topology.Subscription, name, text string) (any, error) {
	arg, allowed := allowedArguments[name]
	queueType := sub.Main().Type
	number, _ := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64) // anything else gives 0
	switch {
	case refusedArguments[name] != "":
		return nil, errors.New(refusedArguments[name])
	case !allowed:
		known := slices.Sorted(maps.Keys(allowedArguments))
		return nil, fmt.Errorf("is none of the arguments that are known to be safe (%s)%s", strings.Join(known, ", "), decode.DidYouMean(name, slices.Values(known)))
	case arg.only != "" && arg.only != queueType:
		return nil, fmt.Errorf("is only for a shared queue with queue.type: %s", arg.only)
	case (name == topology.ArgMaxLength || name == topology.ArgMaxBytes) && queueType == topology.Classic && len(sub.Tiers) > 0:
		return nil, errors.New("would make a full classic queue drop the retries that return to it; use a quorum queue, or a policy with retry: in_process")
	case slices.Contains(arg.choices, strings.ToLower(text)):
		return strings.ToLower(text), nil
	case name == "x-overflow":
		return nil, errors.New("must be reject-publish, since the others drop messages")
	case arg.choices != nil:
		return nil, fmt.Errorf("must be one of: %s", strings.Join(arg.choices, ", "))
	case number < 1 || number > arg.most:
		return nil, fmt.Errorf("must be a whole number from 1 to %d", arg.most)
	}
	return number, nil
}
