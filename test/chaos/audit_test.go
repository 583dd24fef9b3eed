package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestAudit(t *testing.T) {
	taken := func(at int32) fate { return fate{calls: 1, taken: 1, firstCalled: at, firstTaken: at} }
	order := func(a answer, billing, once fate) entry { return entry{"order", 0, a, [2]fate{billing, once}} }
	step := func(key int, a answer, f fate) entry { return entry{"step", key, a, [2]fate{f}} }
	retried := fate{calls: 2, taken: 1, firstCalled: 1, firstTaken: 3}
	for name, c := range map[string]struct {
		entries []entry
		breach  string
	}{
		"delivered and dead-lettered":   {[]entry{order(accepted, taken(1), fate{dead: 1})}, "<nil>"},
		"missed by one subscription":    {[]entry{order(accepted, taken(1), fate{calls: 3})}, `1 lost, such as ["message 0 in once"]`},
		"missed by the external one":    {[]entry{{"invoice", 0, accepted, [2]fate{}}}, `1 lost, such as ["message 0 in erp"]`},
		"an unknown outcome":            {[]entry{order(unknown, taken(1), fate{})}, "<nil>"},
		"refused and called":            {[]entry{order(refused, fate{calls: 1}, fate{})}, "1 refused"},
		"refused and dead-lettered":     {[]entry{order(refused, fate{}, fate{dead: 1})}, "1 refused"},
		"overtaken during a retry":      {[]entry{step(1, accepted, retried), step(1, accepted, taken(2))}, "1 out of order"},
		"overtaken by another key":      {[]entry{step(1, accepted, retried), step(2, accepted, taken(2))}, "<nil>"},
		"overtaken across a dead step":  {[]entry{step(1, accepted, retried), step(1, accepted, fate{dead: 1}), step(1, accepted, taken(2))}, "1 out of order"},
		"an unknown step may come late": {[]entry{step(1, unknown, taken(2)), step(1, accepted, taken(1))}, "<nil>"},
	} {
		if got := fmt.Sprint((&ledger{entries: c.entries}).audit().breach()); !strings.HasPrefix(got, c.breach) {
			t.Errorf("%s: got %s, want %s", name, got, c.breach)
		}
	}
}
