package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/hopgate/hopgate/test/assert"
)

func TestConsoleTracesAnOrderAndMendsIt(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.refuseWith("the currency is missing")
	g := w.start(`
history: {keep: 1d}
messages:
  order.created: {encryption: orders}
  invoice.created: {encryption: orders}
subscriptions:
  billing: {messages: order.created, url: "${HOOK}/billing", keep_response: 2KiB, forward: invoice.created}
  mail: {messages: invoice.created, url: "${HOOK}/mail"}
`)
	id := g.publish("order.created", `{"total": 5}`, "X-Correlation-Id", "order-123")
	w.hook.next()
	g.awaitInHistory(id, "dead_lettered")

	p := openConsole(t, g.admin)
	p.press("#find input", "order-999"+kb.Enter)
	p.shows("#coverage", "No record with this correlation id from")
	p.back()
	p.press("#find input", "order-123"+kb.Enter)
	p.shows("#timelines", "Dead-lettered billing")
	p.shows("#coverage", "The search covered the time from")
	assert.Equal(t, "the response shows before decrypting", strings.Contains(p.text("#timelines"), "currency"), false)
	p.click("#timelines button:not([hidden])")
	p.shows("#timelines pre", "the currency is missing")

	p.usePhone()
	p.paste(p.address())
	p.click(".to-letter:not([hidden])")
	p.click("#letters a")
	p.shows("#headers", "x-d2-failure-reason")
	p.run(`document.querySelector("#decrypt").click()`) // without scrolling to it
	p.shows("#response", "the currency is missing")
	assert.Equal(t, "the body is in view", p.inView("#body pre"), true)

	w.hook.handle(func(w http.ResponseWriter, _ call) { _, _ = io.WriteString(w, "{}") }) // to be forwarded
	p.click("#mend")
	p.press("#mended", kb.End+kb.Backspace+`, "currency": "EUR"`)
	p.click("#replay-mended")
	p.shows("#letter-note[data-tone=bad]", "JSON")
	p.press("#mended", "}")
	p.click("#replay-mended")
	assert.Equal(t, "the mended body", w.hook.next().body, `{"total": 5, "currency": "EUR"}`)
	p.shows("#letter-note", "Replayed 1 dead letter.")

	g.awaitInHistory(w.hook.next().id, "delivered")
	p.click("#to-trace")
	p.shows(".timeline", "Replayed with a mended body")
	p.shows(".timeline", "Delivered billing")
	p.shows(".timeline.caused", "invoice.created")
}
