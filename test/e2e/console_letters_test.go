package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
)

const (
	replayButton = "#actions [data-action=replay]"
	deleteButton = "#actions [data-action=delete]"
)

func TestConsoleChangesOnlyWhatWasChosen(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	g := w.start(orders)
	dead := 0
	kill := func(status int) string {
		w.hook.answer(status)
		id := g.publish("order.created", `{}`)
		w.hook.next()
		dead++
		g.awaitDead("billing", dead)
		return id
	}
	gone := kill(http.StatusGone)
	kill(http.StatusBadRequest)
	kill(http.StatusBadRequest)

	p := openConsole(t, g.admin+"/#billing/dead-letters")
	p.click("#groups [data-name*=HTTP_410]")
	p.shows(replayButton, "all 1")
	w.hook.answer(http.StatusNoContent)
	p.click(replayButton)
	p.click("#agree")
	assert.Equal(t, "the group's id", w.hook.next().id, gone)
	p.click("#clear")

	// One more dies while the question is open, and the two that are replayed fail again.
	p.shows(replayButton, "all 2")
	p.click(replayButton)
	p.shows("#question", "Replay 2 dead letters of billing?")
	late := kill(http.StatusUnprocessableEntity)
	w.hook.answer(http.StatusGone)
	p.click("#agree")
	p.shows("#outcome", "Replayed 2 dead letters.")
	for range 2 {
		assert.Equal(t, "the late one is replayed", w.hook.next().id == late, false)
	}
	p.shows("#groups [data-name*=HTTP_410] b", "2")
	p.shows(deleteButton, "all 3")
	p.click(deleteButton)
	p.click("#agree")
	p.shows("#no-letters", "No dead letters")

	for _, body := range []string{"first", "second"} {
		w.inject("", "billing.dlq", amqp091.Publishing{MessageId: "twin", Body: []byte(body), Headers: amqp091.Table{"which": body}})
	}
	p.shows(deleteButton, "all 2") // the list follows the count
	var headers string
	for _, row := range []string{"first", "last"} {
		p.click("#letters tr:" + row + "-child a")
		p.shows("#headers", "which")
		headers += p.text("#headers")
		p.back()
	}
	assert.Contains(t, "the twins' headers", headers, "whichfirst")
	assert.Contains(t, "the twins' headers", headers, "whichsecond")
	p.click("#letters input")
	p.click(deleteButton)
	p.click("#agree")
	p.shows("#outcome", "Deleted 1 dead letter.")
	p.shows(deleteButton, "all 1")
}

func TestConsolePagesAndSearchesALongQueue(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.hook.answer(http.StatusUnprocessableEntity)
	g := w.start(orders)
	ids := g.fill(2101, numbered) // too many to be read again unasked
	g.awaitDead("billing", len(ids))

	p := openConsole(t, g.admin+"/#billing/dead-letters?page=19")
	p.shows("#page", "Page 19 of 43")
	p.click("#older")
	p.shows("#page", "Page 20 of 43")
	assert.Equal(t, "listings for the first thousand", p.listings(), 1)
	p.click("#older")
	p.shows("#page", "Page 21 of 43")
	first := p.text("#letters a")
	p.paste(p.address())
	p.shows("#page", "Page 21 of 43")
	assert.Equal(t, "the first letter at the pasted address", p.text("#letters a"), first)

	p.click("#letters input")
	p.click(deleteButton)
	p.click("#agree")
	p.shows(deleteButton, "all 2,100")
	g.fill(2, numbered)
	p.shows("#read-at", "now holds 2,102")
	assert.Equal(t, "listings after the changes", p.listings(), 1)

	p.press("#search", strings.ToUpper(ids[7])+kb.Enter)
	p.shows(deleteButton, "all 1")
	p.shows("#letters", ids[7])
}

func TestConsoleEndsTheWaitOfRetries(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.answer(http.StatusInternalServerError)
	g := w.start(orders + "\npolicies:\n  default: {tiers: [1h], max_attempts: 4}\n")
	g.fill(2, numbered)
	w.hook.next()
	w.hook.next()
	assert.Eventually(t, "both failures are counted", func() bool {
		return g.metric(`hopgate_deliveries_total{outcome="retried",subscription="billing"}`) == "2"
	})
	w.hook.answer(http.StatusNoContent)
	g.publish("order.created", "{}") // its success leaves the state at running
	w.hook.next()

	const retryButton = "#actions [data-action=retry]"
	p := openConsole(t, g.admin)
	p.shows("#subscriptions [data-health=warn] [data-slot=why]", "2 in retry")
	p.shows("#headline", "1 subscription needs attention")
	p.click("#subscriptions a")
	p.click("#tabs [data-page=retries]")
	p.shows(retryButton, "Retry all 2 now")
	p.shows("#letters .when", "min")
	picked := p.text("#letters a")
	p.click("#letters input")
	p.click(retryButton)
	call := w.hook.next()
	assert.Equal(t, "the picked one's call", call.id+" "+call.attempt(), picked+" 2")
	p.shows(retryButton, "Retry all 1 now")
	p.click(retryButton)
	p.click("#agree")
	p.shows("#no-letters", "Nothing waits in retry")
}
