package main

import (
	"slices"
	"testing"
)

func TestAComparisonPairsRoundsWithThePeersBestSetting(t *testing.T) {
	measured := results{
		"peers/gateway":  {{inRate: 900, inCPU: 30}, {inRate: 1400, inCPU: 50}, {inRate: 1800, inCPU: 40}},
		"peers/bento-2":  {{inRate: 100, inCPU: 60}, {inRate: 9000, inCPU: 200}, {inRate: 200, inCPU: 1}},
		"peers/bento-64": {{inRate: 900, inCPU: 160}, {inRate: 700, inCPU: 160}, {inRate: 600, inCPU: 160}},
	}
	want := map[string][]float64{"publish rate / Bento's": {1, 2, 3}, "publish CPU / Bento's": {0.25, 0.5, 40}}
	for _, c := range comparisons {
		if got := measured.ratios(c); !slices.Equal(got, want[c.name]) {
			t.Errorf("%s = %v, want %v", c.name, got, want[c.name])
		}
	}
}

func TestBodiesHaveTheirSizeAndTheirNumber(t *testing.T) {
	for _, size := range []int{1 << 10, 10 << 10, 1 << 20} {
		if body := (&trial{body: sampleBody(size)}).appendBody(nil, 987_654); len(body) != size || numberOf(body) != 987_654 {
			t.Errorf("a body of %d bytes has %d, and number %d", size, len(body), numberOf(body))
		}
	}
}
