package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
)

func (w *world) letterIDs(routes string) (ids []string) {
	w.t.Helper()
	for _, letter := range w.letters(routes, "--limit", "100000") {
		ids = append(ids, letter.ID)
	}
	return ids
}

// withDeadLetters returns a gateway that has made so many, under the policy that deletes a message at its third return.
func (w *world) withDeadLetters(count int) *gateway {
	w.hook.answer(http.StatusUnprocessableEntity)
	w.setPolicy(".*", `{"delivery-limit": 2}`)
	g := w.start(orders)
	g.fill(count, numbered)
	g.awaitDead("billing", count)
	return g
}

func TestAHundredLooksUnderADeliveryLimitChangeNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.withDeadLetters(50)
	before := w.letters(g.routes)
	const api = "/api/subscriptions/billing/dead-letters"
	ask := func(path string) { assert.Equal(t, path, g.onAdmin().get(api+path).status, http.StatusOK) }
	looks := []func(){
		func() { w.letters(g.routes) },
		func() { w.letters(g.routes, "--limit", "7") },
		func() { w.run(0, g.routes, "dlq", "show", "billing", "--id", before[20].ID, "--decrypt") },
		func() { w.run(0, g.routes, "dlq", "replay", "billing", "--code", "HTTP_422", "--dry-run") },
		func() { w.run(0, g.routes, "dlq", "purge", "billing", "--code", "NONE", "--yes") },
		func() { ask("") },
		func() { ask("?limit=3") },
		func() { ask("?code=NONE") },
		func() { ask("/show?id=" + before[0].ID) },
		func() { ask("/show?id=" + before[49].ID) },
	}
	for n := range 100 {
		looks[n%len(looks)]()
	}
	assert.DeepEqual(t, "the dead letters, in order", w.letters(g.routes), before)
}

func TestKilledLookersUnderADeliveryLimitRemoveNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.withDeadLetters(3000)
	before := slices.Sorted(slices.Values(w.letterIDs(g.routes)))
	for range 6 {
		looker := w.exec("dlq", "list", "billing", "--json", "--limit", "3000", "-c", g.routes)
		assert.Eventually(t, "the looker is under way", func() bool { return strings.Count(looker.log.String(), "HTTP_422") >= 100 })
		looker.kill()
		assert.Eventually(t, "the looker has gone", func() bool { return w.inspect("billing.dlq").Consumers == 0 })
		after := slices.Compact(slices.Sorted(slices.Values(w.letterIDs(g.routes)))) // a kill may leave a letter beside its copy
		assert.Equal(t, "letters", len(after), len(before))
		assert.Equal(t, "they are the same", slices.Equal(after, before), true)
	}
}

func TestLookingStopsIfItCannotRenew(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.withDeadLetters(5)
	full := w.vars["GATEWAY_BROKER_URL"]
	w.asUser("secret", ".*", "^$", ".*")
	for range 4 {
		_, errs := w.run(1, g.routes, "dlq", "list", "billing")
		contains(t, strings.Join(strings.Fields(errs), " "), "no dead letter was read", `exchange "billing.dlx"`, "the write permission")
	}
	w.vars["GATEWAY_BROKER_URL"] = full
	assert.Equal(t, "letters", fmt.Sprint(len(w.letters(g.routes))), "5")
}

func TestLookingAtAFullQueueUnderADeliveryLimitRemovesNothing(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.withDeadLetters(600)
	w.setPolicy(".*", `{"delivery-limit": 2, "max-length": 599, "overflow": "reject-publish"}`)
	for range 6 {
		assert.Equal(t, "letters", len(slices.Compact(slices.Sorted(slices.Values(w.letterIDs(g.routes))))), 600)
	}
}
