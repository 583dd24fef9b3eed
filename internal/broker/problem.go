package broker

import "fmt"

// Problems is what does not work in the topology. Each error holds a [*Problem], or else wraps
// ErrStarting while a check is under way.
type Problems struct {
	Exchanges error            // and their retained streams
	Queues    map[string]error // by the name of a subscription's main queue, a ladder's end or a retained stream
	// Ages has, by name, the retained streams that were made to keep more or less than the routes ask for. They work all the same.
	Ages map[string]error
}

// Problem is something that an operator must put right.
type Problem struct {
	Reason, Remedy string
	Err            error // the cause, if it is known
}

func (p *Problem) Error() string { return p.Reason + "; " + p.Remedy }
func (p *Problem) Unwrap() error { return p.Err }

// HeldError says why a message was not sent although there is a connection: it could have
// missed a subscription. It comes wrapped with ErrUnavailable.
type HeldError struct{ Why error }

func (e *HeldError) Error() string { return e.Why.Error() }
func (e *HeldError) Unwrap() error { return e.Why }

// TooLargeError names the broker's limit that a part of a message is over.
type TooLargeError struct {
	Part, Setting string
	Limit         int
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the broker's %s of %d bytes is too small for the message's %s", e.Setting, e.Limit, e.Part)
}

func (e *TooLargeError) Unwrap() error { return ErrTooLarge }
