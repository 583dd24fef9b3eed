package amqp

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker"
)

// explain gives a remedy to the failure of a call on an object. needs names the call's permissions.
func (c *connection) explain(o object, needs string, err error) error {
	if err == nil {
		return nil
	}
	p := &broker.Problem{Reason: fmt.Sprintf("%s %q: %v", o.kind, o.name, err), Err: err}
	refusal := refusalIn(err)
	switch match := inequivalent.FindStringSubmatch(refusal.Reason); {
	case match != nil:
		p.Err = &mismatchError{argument: match[1], current: strings.Trim(plainValue(match[3]), "'"), refusal: err}
		p.Reason = fmt.Sprintf("%s %q exists with %s = %s, but the routes file needs %s", o.kind, o.name, match[1], plainValue(match[3]), plainValue(match[2]))
		p.Remedy = "delete it, if nothing needs it"
	case strings.Contains(refusal.Reason, "invalid arg 'x-priority'"): // which every consumer has for this purpose
		p.Reason, p.Remedy = fmt.Sprintf("queue %q is a stream, and the gateway keeps no offset in one", o.name), "give the subscription the queue.name of a classic or a quorum queue"
	case strings.Contains(refusal.Reason, "invalid arg '"):
		p.Remedy = "remove that argument from queue.arguments"
	case refusal.Code == amqp091.ResourceLocked || strings.HasSuffix(refusal.Reason, "in exclusive use"):
		p.Reason = fmt.Sprintf("queue %q is in another program's exclusive use", o.name)
		p.Remedy = "have that program share it, or give the subscription another queue.name"
	case refusal.Code == amqp091.AccessRefused:
		p.Remedy = "give the broker's user " + needs
	case errors.Is(err, amqp091.ErrChannelMax):
		p.Reason = fmt.Sprintf("%s %q needs a channel, and the broker's channel_max allows no more", o.kind, o.name)
		p.Remedy = "raise channel_max above the number of subscriptions, and restart the gateway"
	case isInconclusive(err) && o.kind == "queue":
		p.Reason = fmt.Sprintf("queue %q does not answer (%v)", o.name, err)
		p.Remedy = fmt.Sprintf(`start the nodes that hold it, a majority of them for a quorum queue; "%s" lists them`, c.commandOn("rabbitmq-queues quorum_status", o.name))
	default:
		p.Remedy = "look for the cause in the broker's log"
	}
	return p
}

// commandOn completes a command of RabbitMQ's tools, which would otherwise look for the queue in the virtual host "/".
func (c *connection) commandOn(command, queue string) string {
	return fmt.Sprintf("%s --vhost %s %s", command, shellWord(c.Config.Vhost), shellWord(queue))
}

var plainWord = regexp.MustCompile(`^[\w./:@-]+$`)

// shellWord quotes a name that a shell would split or expand.
func shellWord(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

const applyTopology = `run "gateway topology apply", or import what "gateway topology export" prints`

func missing(o object, err error, remedy string) error {
	return &broker.Problem{Reason: fmt.Sprintf("%s %q is missing", o.kind, o.name), Remedy: remedy, Err: err}
}

// onMismatch gives a mismatch the remedy that only its caller knows.
func onMismatch(err error, remedy string) error {
	if isMismatch(err) {
		return withRemedy(err, remedy)
	}
	return err
}

// withRemedy is for an error that explain has made.
func withRemedy(err error, remedy string) error {
	p, _ := errors.AsType[*broker.Problem](err)
	return &broker.Problem{Reason: p.Reason, Remedy: remedy, Err: p.Err}
}

// refusalIn returns the broker's refusal of one call, which closes only its channel. It is zero for any other error.
func refusalIn(err error) amqp091.Error {
	if refusal, ok := errors.AsType[*amqp091.Error](err); ok && refusal.Server && refusal.Recover {
		return *refusal
	}
	return amqp091.Error{}
}

func isNotFound(err error) bool { return refusalIn(err).Code == amqp091.NotFound }

func isForbidden(err error) bool { return refusalIn(err).Code == amqp091.AccessRefused }

// isInconclusive reports whether a call failed without a verdict: it got no answer, or lost its connection.
func isInconclusive(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		all := joined.Unwrap()
		return isInconclusive(all[len(all)-1]) // nothing is tried after such a failure
	}
	return err != nil && refusalIn(err).Code == 0
}

// mismatchError says that something exists with other settings, which no declare can change.
type mismatchError struct {
	argument, current string
	refusal           error
}

func (e *mismatchError) Error() string { return e.refusal.Error() }
func (e *mismatchError) Unwrap() error { return e.refusal }

func isMismatch(err error) bool {
	_, ok := errors.AsType[*mismatchError](err)
	return ok
}

// inequivalent matches the broker's refusal of a redeclare. The values are optional, because
// the broker cuts the text short if the name is long.
var inequivalent = regexp.MustCompile(`inequivalent arg '([^']+)'(?:.*: received (.*) but current is (.*))?`)

// plainValue shortens "the value 'quorum' of type 'longstr'" to "'quorum'".
func plainValue(text string) string {
	text, _, _ = strings.Cut(strings.TrimPrefix(text, "the value "), " of type ")
	return cmp.Or(text, "another value")
}
