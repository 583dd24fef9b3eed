package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
)

// grant makes the user whose permissions the manual gives under this name, and returns its
// URL and its patterns for configure, write and read.
func (w *world) grant(name string) (url string, patterns []string) {
	w.t.Helper()
	var manual []byte
	for _, page := range []string{"broker.md", "existing-broker.md"} {
		text, err := os.ReadFile("../../docs/guides/" + page)
		assert.NoError(w.t, err)
		manual = append(manual, text...)
	}
	match := regexp.MustCompile(`set_permissions -p shop ` + name + strings.Repeat(`[\s\\]+'([^']*)'`, 3)).FindStringSubmatch(string(manual))
	if match == nil {
		w.t.Fatalf("the manual has no permissions for %s", name)
	}
	type object = map[string]any
	user := name + "-" + w.vhost
	definitions, _ := json.Marshal(object{
		"users":       []object{{"name": user, "password": "test", "tags": []string{}}},
		"permissions": []object{{"user": user, "vhost": w.vhost, "configure": match[1], "write": match[2], "read": match[3]}},
	})
	assert.NoError(w.t, node.Import(definitions))
	return strings.Replace(node.URL(), "guest:guest", user+":test", 1) + w.vhost, match[1:]
}

func TestTheManualsPermissionsSuffice(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"declare", "verify"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			declarer, _ := w.grant("hopgate-declare")
			operator, _ := w.grant("hopgate-dlq")
			url, patterns := w.grant("hopgate-" + mode)
			// The second file changes a delay, so that a tier gets its longer name.
			routes := orders + "broker: {topology: " + mode + "}\npolicies: {default: {tiers: [20ms, 50ms], max_attempts: 3}}"
			w.run(0, w.writeRoutes(orders), "topology", "apply", "--broker", declarer)
			if mode == "verify" {
				w.run(0, w.writeRoutes(routes), "topology", "apply", "--broker", declarer)
			}

			w.vars["GATEWAY_BROKER_URL"] = url
			w.hook.answer(http.StatusInternalServerError)
			g := w.start(routes)
			faults := w.spy("Fault.Exchange")
			ids := g.fill(2, numbered)
			g.awaitDead("billing", 2)
			w.take(faults)
			w.run(0, g.routes, "topology", "verify")

			w.vars["GATEWAY_BROKER_URL"] = operator
			w.hook.answer(http.StatusNoContent)
			for range 3 {
				assert.Equal(t, "dead letters", len(w.letters(g.routes)), 2)
			}
			w.run(0, g.routes, "dlq", "show", "billing", "--id", ids[0], "--decrypt")
			w.run(0, g.routes, "dlq", "purge", "billing", "--id", ids[0], "--yes")
			w.run(0, g.routes, "dlq", "replay", "billing", "--all")
			g.log.await(`"delivered","subscription":"billing","id":"` + ids[1])
			assert.Equal(t, "the broker refused something", strings.Contains(g.log.String(), "ACCESS_REFUSED"), false)

			// From RabbitMQ 4.2.7, asking whether something exists needs any one permission on it.
			names := w.ctl("list_queues", "--vhost", w.vhost, "name") + w.ctl("list_exchanges", "--vhost", w.vhost, "name")
			for name := range strings.FieldsSeq(names) {
				permitted := slices.ContainsFunc(patterns, func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(name) })
				assert.Equal(t, "some permission on "+name, permitted, name != faults && !strings.HasPrefix(name, "amq."))
			}

			g.stop()
			assert.Eventually(t, "its consumer has gone", func() bool { return w.inspect("billing").Consumers == 0 })
			pruned, _ := w.run(0, w.writeRoutes(withoutBilling), "topology", "prune", "--from", g.routes, "--broker", declarer)
			contains(t, pruned, "delete  billing:")
		})
	}
}

func TestTheManualsPermissionsSufficeForDelaysAndReplay(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/guides/broker.md")
	assert.NoError(t, err)
	const delays, retained = `hopgate\.gateway\.delay\..+|hopgate\.gateway\.overdue\..+`, `hopgate\.gateway\.retained\..+`
	contains(t, string(manual), append(strings.Split(delays, "|"), retained)...)
	for mode, added := range map[string][3]string{
		"declare": {delays + "|" + retained, delays + "|" + retained, delays + "|" + retained},
		"verify":  {"", delays, delays + "|" + retained},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := onRabbit(t)
			routes := strings.Replace(orders, "orders}", "orders, max_delay: 1h, retain: 1h}", 1) + "broker: {topology: " + mode + "}"
			if mode == "verify" {
				w.run(0, w.writeRoutes(routes), "topology", "apply")
			}
			_, patterns := w.grant("hopgate-" + mode)
			with := func(i int) string { return patterns[i] + "|^(" + added[i] + ")$" }
			w.asUser("test", with(0), with(1), with(2))
			g := w.start(routes)
			id := g.delay("order.created", "{}", "1250ms").ID
			w.hook.awaitAll([]string{id})
			w.run(0, g.routes, "replay", "billing", "--id", id)
			w.hook.awaitAll([]string{id})
			assert.Equal(t, "the broker refused something", strings.Contains(g.log.String(), "ACCESS_REFUSED"), false)
		})
	}
}
