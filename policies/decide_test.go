package policies

import (
	"maps"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

func defaultPolicy(t *testing.T) *Policy {
	var policy Policy
	if err := yaml.Unmarshal([]byte(Builtin()["default"]), &policy); err != nil {
		t.Fatal(err)
	}
	return &policy
}

func TestDefaultActions(t *testing.T) {
	policy := defaultPolicy(t)
	for want, statuses := range map[Action][]int{
		Ack:        {200, 202, 204, 299},
		Retry:      {401, 403, 404, 408, 425, 429, 500, 503, 599},
		DeadLetter: {101, 301, 307, 400, 409, 410, 422, 600},
	} {
		for _, status := range statuses {
			if got := policy.Decide(Outcome{Status: status}, 1, 0).Action; got != want {
				t.Errorf("status %d: got %s, want %s", status, got, want)
			}
		}
	}
}

func TestDecide(t *testing.T) {
	policy := defaultPolicy(t)
	retry := func(tier int, wait time.Duration) Decision { return Decision{Action: Retry, Tier: tier, Wait: wait} }
	busy := func(after time.Duration) Outcome { return Outcome{Status: 503, RetryAfter: after} }
	for name, c := range map[string]struct {
		outcome Outcome
		attempt int
		random  float64
		want    Decision
	}{
		"first tier":                    {busy(0), 1, 0, retry(0, 5*time.Second)},
		"network failure":               {Outcome{Failure: DNS}, 3, 0, retry(2, 5*time.Minute)},
		"the last tier repeats":         {busy(0), 7, 0, retry(4, 2*time.Hour)},
		"out of attempts":               {busy(0), 8, 0, Decision{Action: DeadLetter, Exhausted: true}},
		"success on the last attempt":   {Outcome{Status: 200}, 8, 0, Decision{Action: Ack}},
		"refusal on the last attempt":   {Outcome{Status: 422}, 8, 0, Decision{Action: DeadLetter}},
		"jitter shortens the wait":      {busy(0), 2, 0.5, retry(1, 27*time.Second)},
		"jitter stops at Retry-After":   {busy(29 * time.Second), 1, 0.5, retry(1, 29*time.Second)},
		"Retry-After equal to a tier":   {busy(30 * time.Second), 1, 0, retry(1, 30*time.Second)},
		"Retry-After shortens nothing":  {busy(time.Second), 4, 0, retry(3, 30*time.Minute)},
		"Retry-After just over a tier":  {busy(31 * time.Second), 1, 0, retry(2, 31*time.Second)},
		"Retry-After beyond every tier": {busy(24 * time.Hour), 1, 0.5, retry(4, 2*time.Hour)},
	} {
		if got := policy.Decide(c.outcome, c.attempt, c.random); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestOwnClassBeatsInheritedCodes(t *testing.T) {
	inherited := Rules{"4xx": DeadLetter, "404": Retry, "5xx": Retry, "501": DeadLetter, Network: Retry}
	before := maps.Clone(inherited)
	got := Rules{"4xx": Ack, "429": Retry, "503": DeadLetter}.Over(inherited)
	want := Rules{"4xx": Ack, "429": Retry, "5xx": Retry, "501": DeadLetter, "503": DeadLetter, Network: Retry}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if !maps.Equal(inherited, before) {
		t.Errorf("the inherited rules, which other policies share, became %v", inherited)
	}
}

func TestOutcomeCode(t *testing.T) {
	for want, outcome := range map[string]Outcome{
		"HTTP_422": {Status: 422}, "TIMEOUT": {Failure: Timeout}, "CONNECTION_REFUSED": {Failure: ConnectionRefused},
		"DNS": {Failure: DNS}, "TLS": {Failure: TLS}, "NETWORK": {Failure: Broken},
	} {
		if got := outcome.Code(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
