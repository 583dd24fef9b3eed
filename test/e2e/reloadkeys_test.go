package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/hopgate/hopgate/internal/auth/keygen"
	"github.com/hopgate/hopgate/test/assert"
	"github.com/hopgate/hopgate/test/testkit"
)

// apply saves routes that must be accepted.
func (g *gateway) apply(routes string) {
	g.t.Helper()
	assert.Equal(g.t, "refusal", g.save(routes), "")
}

func TestReloadRevokesAnAdminToken(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ routes, file, text string }{
		"in the routes":   {"admin: {token: old}", "routes1.yaml", withPreamble(orders + "admin: {token: %s}")},
		"in .env":         {"admin: {token: '${TOKEN}'}", ".env", "TOKEN=%s"},
		"in its own file": {"admin: {token: '${file:token}'}", "token", "%s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := inMemory(t)
			w.hook.answer(http.StatusUnprocessableEntity)
			w.write(c.file, fmt.Sprintf(c.text, "old"))
			g := w.start(orders + c.routes)
			id := g.publish("order.created", `"private"`)
			decrypt := func(token string) answer {
				return g.onAdmin().request(http.MethodGet, "/api/subscriptions/billing/dead-letters/show?decrypt=true&id="+id, nil, "Authorization", "Bearer "+token)
			}
			assert.Eventually(t, "the old token decrypts", func() bool { return strings.Contains(string(decrypt("old").body), "private") })
			decrypt("new").refused(401, "unauthorized", "admin.token")

			w.write(c.file, fmt.Sprintf(c.text, "new"))
			g.log.await("reloaded the routes")
			decrypt("old").refused(401, "unauthorized", "admin.token")
			assert.Contains(t, "what the new token gets", string(decrypt("new").body), "private")
		})
	}
}

func TestReloadRevokesTokensWhileTheBrokerIsAway(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	proxy := w.viaProxy()
	w.write("token", "old")
	g := w.start(orders + "admin: {token: 'admin-${file:token}'}\nclients: {shop: {token: '${file:token}', publish: '*'}}")
	proxy.Close()
	assert.Eventually(t, "the gateway is unready", func() bool { return g.get("/readyz").status != http.StatusOK })

	w.write("token", "new")
	g.log.await("reloaded the routes")
	g.post("order.created", "{}", "Authorization", "Bearer old").refused(401, "unauthorized", "no client")
	g.onAdmin().request(http.MethodGet, "/api/status", nil, "Authorization", "Bearer admin-old").refused(401, "unauthorized", "admin.token")
}

func TestReloadChangesWhoMayPublish(t *testing.T) {
	t.Parallel()
	client := func(settings string) string {
		return "messages: {order.created: {encryption: orders}, other: {encryption: orders}}\nclients: {shop: {token: t, " + settings + "}}"
	}
	withToken := func(g *gateway) answer {
		g.post("order.created", "{}", "Authorization", "Bearer t") // uses up a rate of 1/h
		return g.post("order.created", "{}", "Authorization", "Bearer t")
	}
	for key, c := range map[string]struct {
		open, closed string
		post         func(*gateway) answer
		refusal      int
	}{
		"server.anonymous": {orders + "server: {anonymous: true}", orders, func(g *gateway) answer { return g.post("order.created", "{}", "Host", "shop.example") }, 403},
		"clients":          {orders, client("publish: '*'"), func(g *gateway) answer { return g.post("order.created", "{}") }, 401},
		"publish":          {client("publish: '*'"), client("publish: other"), withToken, 403},
		"rate":             {client("publish: '*'"), client("publish: '*', rate: 1/h"), withToken, 429},
		"source.secret": {providers, strings.Replace(providers, "[old, hunter2]", "new", 1), func(g *gateway) answer {
			return g.signed("github", "{}", time.Now(), "X-GitHub-Event", "push", "X-GitHub-Delivery", "d-1")
		}, 401},
	} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			g := inMemory(t).start(c.open)
			assert.Equal(t, "status at first", c.post(g).status, http.StatusAccepted)
			g.apply(c.closed)
			assert.Equal(t, "status once closed", c.post(g).status, c.refusal)
			g.apply(c.open)
			assert.Equal(t, "status once open again", c.post(g).status, http.StatusAccepted)
		})
	}
}

func TestReloadChangesTheFaultExchange(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.hook.answer(http.StatusUnprocessableEntity)
	g := w.start(orders)
	old := w.spy("Fault.Exchange")
	g.apply(orders + "broker: {fault_exchange: faults}")
	current := w.spy("faults")
	g.publish("order.created", "{}")
	assert.Equal(t, "the fault's type", w.take(current).Type, "Fault<order.created>")
	assert.Equal(t, "faults at the old exchange", w.inspect(old).Messages, 0)
}

func TestReloadChangesAWebhooksCredentials(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	authority := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer","expires_in":3600}`, secret)
	}))
	t.Cleanup(authority.Close)
	w.vars["AUTHORITY"], w.vars["SECRET_old"], w.vars["SECRET_new"] = authority.URL, keygen.Webhook(), keygen.Webhook()
	verifier, err := standardwebhooks.NewWebhook(w.vars["SECRET_new"])
	assert.NoError(t, err)
	routes := `
messages: {order.created: {encryption: orders}}
subscriptions:
  billing:
    messages: order.created
    url: "${HOOK}/?key=old"
    secret: "${SECRET_old}"
    headers: {X-Key: old}
    oauth2: {token_url: "${AUTHORITY}", client_id: id, client_secret: old}`
	g := w.start(routes)
	for old, isNew := range map[string]func(call) bool{ // one at a time, since each alone must restart the subscription
		"key=old":            func(c call) bool { return c.URL.RawQuery == "key=new" },
		"SECRET_old":         func(c call) bool { return verifier.Verify([]byte(c.body), c.Header) == nil },
		"X-Key: old":         func(c call) bool { return c.Header.Get("X-Key") == "new" },
		"client_secret: old": func(c call) bool { return c.Header.Get("Authorization") == "Bearer new" },
	} {
		changed := func() bool {
			g.publish("order.created", "{}")
			return isNew(w.hook.next())
		}
		assert.Equal(t, old+" has changed before the reload", changed(), false)
		routes = strings.Replace(routes, old, strings.Replace(old, "old", "new", 1), 1)
		g.apply(routes)
		assert.Eventually(t, old+" has changed", changed)
	}
}

// certify writes a fresh authority and certificate into a folder of the world, over any that are there.
func (w *world) certify(folder string) (testkit.Certificates, *tls.Config) {
	w.t.Helper()
	files, err := testkit.WriteCertificates(filepath.Dir(w.write(folder+"/ca.pem", "")))
	assert.NoError(w.t, err)
	config, err := files.ClientConfig()
	assert.NoError(w.t, err)
	return files, config
}

func TestReloadRenewsTheListenersCertificate(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	routes := func(folder string) string {
		return orders + fmt.Sprintf("server: {tls: {cert: %s/cert.pem, key: %[1]s/key.pem}}", folder)
	}
	_, first := w.certify("a")
	g := w.launch(routes("a"), noop.NewTracerProvider())
	trusted := func(config *tls.Config) bool {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(g.url, "https://"), config)
		return err == nil && conn.Close() == nil
	}
	assert.Equal(t, "the first certificate is served", trusted(first), true)

	_, renewed := w.certify("a")
	assert.Eventually(t, "the renewed certificate is served", func() bool { return trusted(renewed) })
	_, moved := w.certify("b")
	g.apply(routes("b"))
	assert.Equal(t, "the certificate at another path is served", trusted(moved), true)
	assert.Contains(t, "the refusal of plain HTTP", g.save(orders), "changing server.tls needs a restart")
}

func TestReloadRenewsAWebhooksCertificates(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	theirs, config := w.certify("theirs")
	server := httptest.NewUnstartedServer(w.hook)
	server.TLS = &tls.Config{Certificates: config.Certificates, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	w.vars["HOOK"], w.vars["CA"] = server.URL, theirs.CA
	_, ours := w.certify("ours")
	g := w.start(with("tls: {ca: '${CA}', cert: ours/cert.pem, key: ours/key.pem}"))
	presented := func() bool {
		g.publish("order.created", "{}")
		return w.hook.next().TLS.PeerCertificates[0].Equal(ours.Certificates[0].Leaf)
	}
	assert.Equal(t, "the first certificate is presented", presented(), true)
	_, ours = w.certify("ours")
	assert.Eventually(t, "the renewed certificate is presented", presented)
}

func TestReloadChangesTheBrokersTLS(t *testing.T) {
	t.Parallel()
	w := onRabbit(t)
	w.vars["GATEWAY_BROKER_URL"] = fmt.Sprintf("amqps://guest:guest@127.0.0.1:%d/%s", node.TLSPort, w.vhost)
	routes := func(ca string) string {
		return orders + fmt.Sprintf("broker: {tls: {ca: %q, cert: %q, key: %q}}", ca, node.Cert, node.Key)
	}
	foreign, _ := w.certify("foreign")
	g := w.begin(routes(foreign.CA))
	g.unready("certificate")

	g.apply(routes(node.CA))
	id := g.ready().publish("order.created", "{}")
	assert.Equal(t, "id", w.hook.next().id, id)
}

func TestReloadReadsARewrittenJWKSFile(t *testing.T) {
	t.Parallel()
	w, issuer := inMemory(t), testkit.NewIssuer()
	t.Cleanup(issuer.Close)
	old := "Bearer " + issuer.Token(nil)
	w.write("keys.json", issuer.Keys())
	g := w.start(orders + fmt.Sprintf(`clients: {shop: {publish: "*", jwt: {issuer: %q, audience: hopgate, claims: {sub: shop}, jwks_file: keys.json}}}`, issuer.URL))
	g.publish("order.created", "{}", "Authorization", old)

	issuer.Rotate()
	w.write("keys.json", issuer.Keys())
	g.log.await("reloaded the routes")
	g.post("order.created", "{}", "Authorization", old).refused(401, "unauthorized", "not signed with a key")
	g.publish("order.created", "{}", "Authorization", "Bearer "+issuer.Token(nil))
}
