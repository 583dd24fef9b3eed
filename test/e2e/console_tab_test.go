package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

// consoleTab is the console in a Chromium of its own.
type consoleTab struct {
	t   *testing.T
	ctx context.Context
}

func openConsole(t *testing.T, address string) consoleTab {
	t.Helper()
	skipIfShort(t, "Chromium")
	path, err := testkit.Locate("chromium")
	assert.NoError(t, err)
	// The test's context ends before its clean-ups run, which is too soon for an orderly exit.
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.NoSandbox, // containers and CI runners have none to give
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-domain-reliability", true),
		chromedp.Flag("no-pings", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), // for whatever has no switch
	})...)
	t.Cleanup(release)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	ctx, cancel := context.WithTimeout(browser, 3*assert.Patience)
	t.Cleanup(cancel)
	t.Cleanup(func() { _ = chromedp.Cancel(ctx) }) // if it fails, the others kill the browser
	assert.NoError(t, chromedp.Do(ctx, chromedp.Navigate(address)))
	return consoleTab{t, ctx}
}

func (p consoleTab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, assert.Patience)
	defer cancel()
	assert.NoError(p.t, chromedp.Do(ctx, steps...))
}

func (p consoleTab) click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector + ":not([aria-disabled])")))
}

func (p consoleTab) run(script string) {
	p.t.Helper()
	evaluate[bool](p, script+"; true")
}

// paste opens an address in a fresh page, as a colleague would.
func (p consoleTab) paste(address string) {
	p.t.Helper()
	p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
}

func (p consoleTab) back() {
	p.t.Helper()
	p.run("history.back()")
}

func (p consoleTab) address() string {
	p.t.Helper()
	return evaluate[string](p, "location.href")
}

func (p consoleTab) usePhone() {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(390, 660))
}

// listings counts the page's requests for a list of dead letters.
func (p consoleTab) listings() int {
	p.t.Helper()
	return evaluate[int](p, `performance.getEntriesByType("resource").filter((r) => r.name.includes("dead-letters?")).length`)
}

func (p consoleTab) press(selector, keys string) {
	p.t.Helper()
	p.do(chromedp.WaitVisible(chromedp.CSS(selector)), chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys))
}

// text is empty unless the element can be seen.
func (p consoleTab) text(selector string) string {
	p.t.Helper()
	return evaluate[string](p, "((node) => node?.checkVisibility() ? node.textContent : '')(document.querySelector(`"+selector+"`))")
}

func (p consoleTab) shows(selector, text string) {
	p.t.Helper()
	var seen string
	defer func() {
		if p.t.Failed() {
			p.t.Logf("%s last showed %q", selector, seen)
		}
	}()
	assert.Eventually(p.t, selector+" shows "+text, func() bool {
		seen = p.text(selector)
		return strings.Contains(seen, text)
	})
}

// inView reports whether all of an element's width, and its first line, are on the screen.
func (p consoleTab) inView(selector string) bool {
	p.t.Helper()
	return evaluate[bool](p, "((box) => box.top >= 0 && box.top + 20 <= innerHeight && box.right <= innerWidth)(document.querySelector(`"+selector+"`).getBoundingClientRect())")
}

func evaluate[T any](p consoleTab, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	assert.NoError(p.t, err)
	return value
}
