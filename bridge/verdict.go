package bridge

import (
	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/policies"
)

// verdict is what becomes of a delivery, and why.
type verdict struct {
	policies.Decision
	cause   wire.Cause   // of a dead letter
	code    string       // of any failure
	skipped status.Count // why a message is acknowledged though no webhook took it
}

var (
	delivered = verdict{Decision: policies.Decision{Action: policies.Ack}}
	// handBack ends the shift, if it has not ended, and so returns the delivery to its queue.
	handBack = verdict{}

	filterFailed  = deadLetter(wire.HandlerException, "FILTER")
	markFailed    = deadLetter(wire.HandlerException, "DEDUP_MARK")
	forwardFailed = deadLetter(wire.HandlerException, "FORWARD")
	replyUnfit    = deadLetter(wire.HandlerException, "REPLY")
)

func deadLetter(cause wire.Cause, code string) verdict {
	return verdict{Decision: policies.Decision{Action: policies.DeadLetter}, cause: cause, code: code}
}

func skip(why status.Count) verdict { return verdict{Decision: delivered.Decision, skipped: why} }

// conclude gives its reason to a policy's decision on a failure.
func conclude(decision policies.Decision, outcome policies.Outcome) verdict {
	switch {
	case decision.Action == policies.Retry:
		return verdict{Decision: decision, code: outcome.Code()}
	case decision.Exhausted:
		return deadLetter(wire.RetriesExhausted, outcome.Code())
	default:
		return failureOf(outcome)
	}
}

func failureOf(outcome policies.Outcome) verdict {
	if outcome.Failure != "" {
		return deadLetter(wire.HandlerException, outcome.Code())
	}
	return deadLetter(wire.HandlerResultFailure, outcome.Code())
}
