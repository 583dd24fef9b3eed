package status

import "time"

// Explanation is where an event would go.
type Explanation struct {
	Message       string       `json:"message"`
	Encryption    string       `json:"encryption"`
	Exchange      string       `json:"exchange"` // "" is the default one
	ExchangeType  string       `json:"exchange_type"`
	External      bool         `json:"external,omitempty"`
	Alternate     string       `json:"alternate_exchange,omitempty"` // takes the event if no binding does
	AMQP          *Properties  `json:"amqp,omitempty"`               // only with an event
	RoutingKey    string       `json:"routing_key"`
	Mandatory     bool         `json:"mandatory"`
	MaxDelay      string       `json:"max_delay,omitempty"`
	DeliverAt     time.Time    `json:"deliver_at,omitzero"` // only with an event that is delayed
	Retain        string       `json:"retain,omitempty"`
	Stream        string       `json:"stream,omitempty"` // which retains it
	Subscriptions []Prediction `json:"subscriptions"`
	// Faults are the subscriptions to the fault that a dead letter of the event would cause. They come only with requests.
	Faults []Prediction `json:"faults,omitempty"`
}

// Properties are what a message's amqp section gives to the event.
type Properties struct {
	ContentType string            `json:"content_type"`
	Priority    uint8             `json:"priority"`
	Expiration  string            `json:"expiration,omitempty"`
	Persistent  bool              `json:"persistent"`
	Headers     map[string]string `json:"headers"`
}

// Prediction is what one subscription that lists the message would do with the event.
type Prediction struct {
	Name      string         `json:"name"`
	Queue     string         `json:"queue"`
	External  bool           `json:"external,omitempty"`
	Arguments map[string]any `json:"arguments,omitempty"` // that the file adds to the queue
	// Verdict is "delivers", "delivers if its owner binds it", "not bound", "filters out", "filter fails",
	// "dead-letters it with" and a code or, without an event, "depends on the event".
	Verdict string   `json:"verdict"`
	Policy  string   `json:"policy"`
	Retry   string   `json:"retry"`
	Waits   []string `json:"waits"` // the longest before each retry
	// Request is only for those who can read the routes file, since it shows what that holds.
	Request *Call `json:"request,omitempty"`
}

// FilterFails is the verdict on an event for which a filter cannot be evaluated.
const FilterFails = "filter fails"

// Call is a webhook's request with its secrets hidden, or else why it cannot be built.
type Call struct {
	Method  string            `json:"method,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
	Error   string            `json:"error,omitempty"` // which may quote the event
}
