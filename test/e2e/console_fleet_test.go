package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hopgate/hopgate/test/assert"
)

func TestConsoleShowsAndPausesTheFleet(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	const routes = orders + `  archive: {messages: order.created, url: "${HOOK}/archive", paused: true}
`
	g := w.start(routes)
	other := w.start(routes + `  extra: {messages: order.created, url: "${HOOK}/extra", paused: true}
`).report().Replica

	p := openConsole(t, g.admin+"/#/fleet")
	p.shows("#fleet h1", "2 replicas")
	p.shows(`#replicas [data-name^="`+other+` "]`, "Routes differ")

	p.paste(g.admin + "/#billing")
	p.press("#pause", kb.Enter)
	p.shows("#pause-note[data-tone=good]", other)
	p.shows(`#states [data-name="`+other+`"]`, "Paused")
	p.shows("#diagnosis", "a pause of the fleet")
	waiting := g.publish("order.created", `{}`)
	p.shows("#vitals [data-slot=backlog]", "1")
	assert.Equal(t, "calls while paused", len(w.hook.all()), 0)
	p.do(chromedp.KeyEvent(kb.Enter)) // the focus has passed to Resume, and stayed through the polls
	assert.Equal(t, "the id after resuming", w.hook.next().id, waiting)
	p.shows("#vitals [data-slot=state]", "Running")

	p.paste(g.admin + "/#archive")
	p.click("#resume")
	p.shows("#pause-note", "still held by “paused: true” in the routes file")
	p.click("#this-replica")
	p.shows("#pause-note", "a restart pauses it again")
	assert.Equal(t, "the call after that", w.hook.next().URL.Path, "/archive")
}

func TestConsoleFlagsWhatTheBrokerLacks(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	proxy := w.viaProxy()
	w.declare("victim", nil)
	g := w.begin(neighbours)
	p := openConsole(t, g.admin)
	const row = "#subscriptions [data-name=victim] "
	p.shows(row+"[data-slot=state]", "Broken")
	p.shows(row+"[data-slot=why]", `queue "victim" exists with`)
	p.shows("#headline", "1 subscription needs attention")
	p.click(row + "a")
	p.shows("#diagnosis", "queue.external: true")
	w.deleteQueue("victim")
	p.shows("#vitals [data-slot=state]", "Running")

	proxy.Refuse(true)
	proxy.Cut()
	p.shows("#broker", "disconnected")
	p.click("#tabs [data-page=dead-letters]")
	p.shows("#list-note[data-tone=bad]", "broker")
	proxy.Refuse(false)
	p.shows("#no-letters", "No dead letters")
	assert.Equal(t, "the error", p.text("#list-note"), "")

	p.click(`.top [href="#/"]`)
	reader := w.channel()
	_, err := reader.Consume("billing.dlq", "", false, false, false, false, nil)
	assert.NoError(t, err)
	p.shows("#subscriptions [data-name=billing] [data-slot=reading]", "being read")
	assert.NoError(t, reader.Close())

	w.deleteQueue("victim.dlq")
	p.shows("#subline", "The totals leave out 1 subscription")
	p.shows("#headline", "1 subscription needs attention")
	p.shows("#totals [data-slot=dead]", "0")
}

func TestConsoleTellsRowsApartAndWhyCallsFail(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	long := strings.Repeat("billing-", 12)
	w.hook.answer(http.StatusProxyAuthRequired)
	g := w.start(strings.Replace(orders, "billing:", long+"eu:", 1))
	g.publish("order.created", "{}")
	p := openConsole(t, g.admin)
	p.shows("#subscriptions [data-slot=why]", "the proxy answered 407")
	const endIsInside = `((name) => name.lastChild.getBoundingClientRect().right <= name.getBoundingClientRect().right + 1)(document.querySelector("#subscriptions b"))`
	assert.Equal(t, "the name's end shows on a desktop", evaluate[bool](p, endIsInside), true)
	p.usePhone()
	assert.Equal(t, "the name's end shows on a phone", evaluate[bool](p, endIsInside), true)
	p.click("#subscriptions a")
	p.shows("#diagnosis", "the proxy answered 407")
}
