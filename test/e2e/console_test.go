package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
)

const consoleToken = "console-token-0123456789abcdefghijklmnop"

// behindPrefix serves the admin listener under /ops/hopgate, and nowhere else.
func (g *gateway) behindPrefix() string {
	target, err := url.Parse(g.admin)
	assert.NoError(g.t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport = &http.Transport{DisableKeepAlives: true}
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(http.StripPrefix("/ops/hopgate", forward))
	g.t.Cleanup(proxy.Close)
	return proxy.URL + "/ops/hopgate"
}

func (e *endpoint) refuseWith(response string) {
	e.handle(func(w http.ResponseWriter, _ call) {
		w.WriteHeader(http.StatusUnprocessableEntity)
		_, _ = io.WriteString(w, response) // the gateway may have read enough
	})
}

func TestConsoleMendsAFailingSubscriptionBehindAProxy(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.answer(http.StatusInternalServerError)
	g := w.start(orders + "admin: {token: " + consoleToken + "}\n")
	const body = `{"order":  9223372036854775807, "total": 1.10}` // parsing would change all three
	id := g.publish("order.created", body)
	for range 4 {
		w.hook.next()
	}

	console := g.behindPrefix()
	p := openConsole(t, console)
	p.press("#token", "wrong"+kb.Enter)
	p.shows("#refusal", "does not accept")
	p.press("#token", consoleToken+kb.Enter)
	const row = "#subscriptions [data-name=billing] "
	p.shows("#headline", "1 subscription needs attention")
	p.do(chromedp.Navigate(console + "/")) // the tab keeps the token
	p.shows(row+"[data-slot=state]", "Failing")
	p.shows(row+"[data-slot=why]", "HTTP_500 for")
	p.shows(row+"[data-slot=dead]", "1")

	p.press(row+"a", kb.Enter)
	assert.Equal(t, "the subscription's address", p.address(), console+"/#billing")
	p.click("#to-dead")
	p.shows("#groups", "RETRIES_EXHAUSTED")
	p.click("#letters a")
	p.shows("#facts", id)
	p.shows("#headers", "x-d2-failure-reason")
	assert.Equal(t, "the body before decrypting", p.text("#body"), "")
	p.click("#decrypt")
	p.shows("#body", "order")
	assert.Equal(t, "the body", p.text("#body"), body)

	letter := p.address()
	p.back()
	p.shows("#letters a:focus", id)
	assert.Equal(t, "plaintext is left in the page", evaluate[bool](p, `document.body.textContent.includes("9223372036854775807")`), false)
	p.back()
	p.shows("#diagnosis", "HTTP_500")
	p.back()
	p.shows(row+":focus", "billing")

	w.hook.answer(http.StatusNoContent)
	p.paste(letter)
	p.click("#replay-one")
	replayed := w.hook.next()
	assert.Equal(t, "the replayed id", replayed.id, id)
	assert.Equal(t, "the replayed body", replayed.body, body)
	p.shows("#letter-note", "Replayed 1 dead letter.")
	p.shows("#vitals [data-slot=state]", "Running")
	p.click("#to-trace")
	p.shows("#trace-note", "history")

	p.paste(console + "#nobody")
	p.shows("#missing", "Nothing is at this address")
	g.stop()
	p.shows("#banners", "Connection lost")
}

func TestConsoleShowsMarkupAsText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>` + "\x1b[31m"
	w := onRabbit(t)
	w.hook.refuseWith("response " + markup)
	g := w.start(`
history: {keep: 1d}
messages:
  note: {encryption: plaintext, encryption_reason: test, content: any}
subscriptions:
  notes: {messages: note, url: "${HOOK}", keep_response: 2KiB}
`)
	const id = `id <img src=x onerror="window.ran=1"> #?&/%`
	w.inject("", "notes", amqp091.Publishing{
		MessageId: id, Type: "note", Body: []byte("body " + markup),
		Headers: amqp091.Table{"name " + markup: "value " + markup},
	})
	g.awaitDead("notes", 1)
	g.awaitInHistory(id, "dead_lettered")

	p := openConsole(t, g.admin+"/#notes/dead-letters")
	// The page's policy would stop a script anyway, so look for the elements too.
	staysText := func(selector, text string) {
		t.Helper()
		p.shows(selector, text)
		assert.Equal(t, "images and scripts beside "+selector, evaluate[int](p, `document.querySelectorAll("img, main script").length`), 0)
	}
	staysText("#letters", id)
	p.click("#letters a")
	staysText("#facts", id)
	staysText("#headers", "name "+markup+"value "+markup)
	p.click("#decrypt")
	staysText("#body", "body "+markup)
	staysText("#response", "response "+markup)
	p.click("#to-trace")
	staysText("#timelines", id)
	p.click("#timelines button:not([hidden])")
	staysText("#timelines pre", "response "+markup)
	assert.Equal(t, "something ran", evaluate[bool](p, `"ran" in window`), false)
}

// awaitInHistory waits until the history has an event of a message.
func (g *gateway) awaitInHistory(id, event string) {
	g.t.Helper()
	assert.Eventually(g.t, "the history has "+event, func() bool {
		return strings.Contains(string(g.onAdmin().get("/api/trace?full=true&id="+url.QueryEscape(id)).body), `"`+event+`"`)
	})
}
