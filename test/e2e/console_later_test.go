package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hopgate/hopgate/test/assert"
)

const consoleLaterRoutes = `
history: {keep: 1d}
messages:
  order.created: {encryption: orders, retain: 7d}
  order.due: {encryption: orders, exchange: later, max_delay: 30d}
  order.unheard: {encryption: orders, exchange: later, max_delay: 1h, mandatory: true}
  order.ignored: {encryption: orders, exchange: later, max_delay: 1h, mandatory: false}
subscriptions:
  billing: {messages: [order.created, order.due], url: "${HOOK}/billing"}
  mail: {messages: order.due, url: "${HOOK}/mail"}
  cache: {messages: order.created, url: "${HOOK}/cache", queue: {pattern: broadcast}}
`

const consoleRetainedRoutes = `
history: {keep: 1d}
messages:
  order.created: {encryption: orders, retain: 7d}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}/billing"}
`

// enter puts a text in place of a field's.
func (p consoleTab) enter(field, text string) {
	p.t.Helper()
	selector := "#replay-form [name=" + field + "]"
	p.do(chromedp.WaitVisible(chromedp.CSS(selector)))
	p.run(`document.querySelector("` + selector + `").value = ""`)
	p.press(selector, text)
}

func (p consoleTab) fitsTheWidth() {
	p.t.Helper()
	assert.Equal(p.t, "the page fits the width", evaluate[bool](p, "document.documentElement.scrollWidth <= innerWidth"), true)
}

func TestConsoleShowsDelayedAndRetainedMessages(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	g := w.start(consoleLaterRoutes)
	g.fill(3, numbered)
	publishIn := func(wait, message string) string {
		accepted := g.post(message, "{}", "Hopgate-Delay", wait)
		assert.Equal(t, "the status of a delayed publish", accepted.status, http.StatusAccepted)
		return accepted.ID
	}
	waiting := publishIn("72h", "order.due")
	p := openConsole(t, g.admin)
	p.shows("#delayed [data-slot=waiting]", "1")
	p.shows("#retained", "3, kept for 7d")
	p.shows("#headline", "Nothing needs attention")
	assert.Eventually(t, "delayed publishes have a rate", func() bool {
		publishIn("1h", "order.ignored")
		return !strings.HasPrefix(p.text(`#messages [data-name="order.ignored"] [data-slot=rate]`), "0/s")
	})

	overdue := publishIn("250ms", "order.unheard")
	p.shows("#headline", "Delayed messages need attention")
	p.shows("#delayed [data-slot=overdue]", "1")
	p.shows("#delay-notes", "bind a subscription to it")
	assert.Contains(t, "the title", evaluate[string](p, "document.title"), "(1) ")
	p.usePhone()
	p.fitsTheWidth()

	released := publishIn("250ms", "order.due")
	unrouted := publishIn("250ms", "order.ignored")
	for _, each := range []struct{ id, event, words, summary string }{
		{waiting, "delayed", "Due at", "Still waiting"},
		{overdue, "overdue", "Could not be published at its time", "Overdue"},
		{released, "released", "Published, since its time had come", ""},
		{unrouted, "released_unrouted", "Published at its time, but no queue took it", ""},
	} {
		g.awaitInHistory(each.id, each.event)
		p.paste(g.admin + "/#/trace?by=id&q=" + each.id)
		p.shows(".timeline ol", "Accepted with a delay")
		p.shows(".timeline ol", each.words)
		assert.Equal(t, "the summary after "+each.event, p.text(".timeline .note b"), each.summary)
	}

	for name, tab := range map[string]string{"billing": "Retained", "mail": "", "cache": ""} {
		p.paste(g.admin + "/#" + name)
		p.shows("#vitals h1", name)
		assert.Equal(t, "the last tab of "+name, p.text("#tabs [data-page=retained]"), tab)
	}
	p.paste(g.admin + "/#cache/retained")
	p.shows("#missing", "Nothing is at this address")

	p.paste(inMemory(t).start(orders).admin)
	p.shows("#headline", "Nothing needs attention")
	assert.Equal(t, "what routes with neither show", p.text("#later")+p.text("#delay-notes"), "")
}

func TestConsoleFlagsBrokenDelays(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	due := w.declare("hopgate.gateway.delay.due", nil)
	g := w.begin(strings.Replace(consoleRetainedRoutes, "retain: 7d", "max_delay: 1h", 1))
	p := openConsole(t, g.admin)
	p.shows("#delay-notes", `Delays are broken Cause: queue "`+due)
	p.shows("#delay-notes", "To mend it")
	p.shows("#headline", "Delayed messages need attention")
	w.deleteQueue(due)
	p.shows("#headline", "Nothing needs attention")
}

func TestConsoleReplaysWhatItHasCounted(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	g := w.start(consoleRetainedRoutes)
	p := openConsole(t, g.admin+"/#billing")
	p.click("#tabs [data-page=retained]")
	p.enter("since", "yesterday"+kb.Enter)
	p.shows("#replay-note[data-tone=bad]", "Since and Until must each be")
	p.enter("since", "1h"+kb.Enter)
	p.shows("#replay-note", "No retained message matches")

	ids := g.fill(3, numbered)
	w.hook.awaitAll(ids)
	p.enter("until", "2h"+kb.Enter)
	p.shows("#replay-note[data-tone=bad]", "Until is before since")
	p.enter("until", kb.Enter)
	p.shows("#question", "Replay 3 retained messages to billing?")
	p.shows("#consequence", "does not reach back")
	p.do(chromedp.KeyEvent(kb.Escape))
	p.shows("#replay-note", "Counted 3 messages. Nothing was sent.")

	// One more comes while the question is open.
	p.click("#replay-count")
	p.shows("#question", "Replay 3")
	late := g.publish("order.created", "{}")
	assert.Equal(t, "the call before agreeing", w.hook.next().id, late)
	p.click("#agree")
	p.shows("#replay-note[data-tone=good]", "Replayed 3 messages.")
	w.hook.awaitAll(ids)

	const markup = "<img src=x>"
	p.enter("since", "")
	p.enter("ids", ids[1]+kb.Enter+markup)
	p.click("#replay-count")
	p.shows("#question", "Replay 1 retained message to billing?")
	p.shows("#consequence", markup)
	p.click("#agree")
	p.shows("#replay-note[data-tone=good]", "Replayed 1 message.")
	p.shows("#replay-notes", markup)
	assert.Equal(t, "images", evaluate[int](p, "document.images.length"), 0)
	assert.Equal(t, "the id that was asked for", w.hook.next().id, ids[1])
	assert.Equal(t, "calls", len(w.hook.all()), 8)

	g.awaitInHistory(ids[1], "resent")
	p.press("#find input", ids[1]+kb.Enter)
	p.shows(".timeline", "Replayed from the retained messages billing")
}

func TestConsoleGoesOnWithAReplayThatHasStopped(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	g := w.start(consoleRetainedRoutes)
	ids := g.fill(200, numbered)
	w.hook.awaitAll(ids)
	target, err := url.Parse(g.admin)
	assert.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport = &http.Transport{DisableKeepAlives: true}
	proxy := httptest.NewServer(forward)
	t.Cleanup(proxy.Close)

	p := openConsole(t, proxy.URL+"/#billing/retained")
	p.usePhone()
	p.enter("since", "1h")
	p.enter("rate", "2"+kb.Enter)
	p.click("#agree")
	hasSentSome := func() bool {
		text := p.text("#replay-progress")
		return strings.HasSuffix(text, "of 200 sent") && !strings.HasPrefix(text, "0 ")
	}
	assert.Eventually(t, "progress shows", hasSentSome)
	p.shows("#replay-stop:focus", "Stop")
	p.fitsTheWidth()
	p.do(chromedp.KeyEvent(kb.Enter))
	p.shows("#replay-note[data-tone=warn]", "The replay stopped after at least")
	g.log.await("an operator replayed retained messages")
	p.shows("#replay-go-on:focus", "Go on with the other")

	p.do(chromedp.KeyEvent(kb.Enter))
	p.click(`#tabs [data-page=""]`)
	p.shows("#health", "On each replica")
	p.back()
	assert.Eventually(t, "it has outlasted the other view", hasSentSome)
	proxy.CloseClientConnections()
	p.shows("#replay-note[data-tone=bad]", "The gateway does not answer.")

	p.enter("rate", "")
	p.click("#replay-go-on")
	p.shows("#replay-note[data-tone=good]", "Replayed 200 messages.")
	assert.Equal(t, "the offer to go on", p.text("#replay-go-on"), "")
	w.hook.awaitAll(ids)
	first := 0
	for _, call := range w.hook.all() {
		if call.id == ids[0] {
			first++
		}
	}
	assert.Equal(t, "calls for the first message, with its publish", first, 2)
}
