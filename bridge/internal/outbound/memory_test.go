package outbound

import (
	"testing"
	"time"

	"github.com/hopgate/hopgate/test/assert"
)

func TestNoSubscriptionCrowdsOutAnother(t *testing.T) {
	budget := &memoryBudget{size: 1200}
	budget.subscriptions.Store(3)
	greedy, modest, large := &memoryAccount{budget: budget}, &memoryAccount{budget: budget}, &memoryAccount{budget: budget}
	fill := func(a *memoryAccount, bytes int64) (charges []charge) {
		for c, ok := a.take(bytes, false); ok; c, ok = a.take(bytes, false) {
			charges = append(charges, c)
		}
		return charges
	}
	taken := fill(greedy, 100)
	assert.Equal(t, "its share and all that is shared", len(taken), 2+6)
	assert.Equal(t, "another's share", len(fill(modest, 100)), 2)
	assert.Equal(t, "messages larger than the budget", len(fill(large, 5000)), 1)
	for i := range taken {
		greedy.giveBack(&taken[i])
		greedy.giveBack(&taken[i])
	}
	assert.Equal(t, "held afterwards", greedy.total.Load(), 0)
}

func TestPrefetchGrowsBackOnceBodiesAreSmall(t *testing.T) {
	w, now := window{prefetch: 64, configured: 64}, time.Now()
	w.shrink(10)
	assert.Equal(t, "after running out", w.prefetch, 5)
	for _, step := range []struct {
		cost     int64
		after    time.Duration
		prefetch int
	}{{150, 0, 5}, {1, reviewTime, 5}, {50, 0, 5}, {1, reviewTime, 20}, {1, 0, 20}, {1, reviewTime, 64}} {
		now = now.Add(step.after)
		w.observe(step.cost, 1000, now)
		assert.Equal(t, "prefetch", w.prefetch, step.prefetch)
	}
}
