package provider

import (
	"cmp"
	"strings"
	"time"

	"github.com/hopgate/hopgate/internal/auth/signature"
	"github.com/hopgate/hopgate/internal/expr/field"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

var providers = map[string]*Provider{
	"github": {
		Timeout: 8 * time.Second,
		Headers: []string{
			"x-github-event", "x-github-delivery", "x-github-hook-id", "x-github-enterprise-host",
			"x-github-hook-installation-target-id", "x-github-hook-installation-target-type",
		},
		Credentials: []string{"x-hub-signature", "x-hub-signature-256"},
		schemes:     []Scheme{hubSignature},
		idHeader:    "X-GitHub-Delivery",
		describe:    func(r *request) (string, string) { return "", join(r.Header.Get("X-GitHub-Event"), r.text("action")) },
	},
	"gitlab": {
		Timeout:     8 * time.Second,
		Headers:     []string{"x-gitlab-event", "x-gitlab-instance", "x-gitlab-event-uuid", "x-gitlab-webhook-uuid"},
		Credentials: []string{"x-gitlab-token", "webhook-signature"},
		schemes:     []Scheme{standardSignature("v1,"), Token{Header: "X-Gitlab-Token"}},
		parseKey:    parseGitLabKey,
		idHeader:    signature.HeaderID,
		describe:    describeGitLab,
	},
	"linear": {
		Timeout: 3 * time.Second, NeedsOK: true,
		Headers:     []string{"linear-event", "linear-delivery"},
		Credentials: []string{"linear-signature"},
		schemes:     []Scheme{Signature{Header: "Linear-Signature", Signed: "{body}", Timestamp: ref("body.webhookTimestamp")}},
		idHeader:    "Linear-Delivery",
		describe:    func(r *request) (string, string) { return r.digest(), join(r.text("type"), r.text("action")) },
	},
	"meta": {
		Timeout: 3 * time.Second, NeedsOK: true,
		Credentials: []string{"x-hub-signature", "x-hub-signature-256"},
		schemes:     []Scheme{hubSignature},
		// One request may hold changes to several fields, so a type with a field in it would hide some.
		describe: func(r *request) (string, string) { return r.digest(), r.text("object") },
	},
	"paddle": {
		Timeout: 3 * time.Second, NeedsOK: true,
		Credentials: []string{"paddle-signature"},
		schemes:     []Scheme{Signature{Header: "Paddle-Signature", Prefix: "h1=", Signed: "{timestamp}:{body}", Timestamp: ref("header.paddle-signature")}},
		describe:    inBody("event_id", "event_type"),
	},
	"sendgrid": {
		Timeout:     8 * time.Second,
		Credentials: []string{"x-twilio-email-event-webhook-signature"},
		schemes: []Scheme{Signature{
			Header: "X-Twilio-Email-Event-Webhook-Signature", Encoding: inBase64, public: true,
			Signed: "{timestamp}{body}", Timestamp: ref("header.x-twilio-email-event-webhook-timestamp"),
		}},
		parseKey: parseSendGridKey,
		batches:  true,
		describe: inBody("sg_event_id", "event"),
	},
	"shopify": {
		Timeout: 3 * time.Second,
		Headers: []string{
			"x-shopify-topic", "x-shopify-shop-domain", "x-shopify-webhook-id", "x-shopify-event-id", "x-shopify-triggered-at", "x-shopify-api-version",
			"shopify-action", "shopify-handle",
		},
		Credentials: []string{"x-shopify-hmac-sha256", "shopify-hmac-sha256"},
		schemes:     []Scheme{Signature{Header: "X-Shopify-Hmac-Sha256", Encoding: inBase64, Signed: "{body}"}},
		alias:       "Shopify-", usual: "X-Shopify-",
		idHeader: "X-Shopify-Webhook-Id",
		describe: func(r *request) (string, string) {
			return "", join(strings.ReplaceAll(r.Header.Get("X-Shopify-Topic"), "/", "."), r.Header.Get("Shopify-Action"))
		},
	},
	"slack": {
		Timeout:             2 * time.Second,
		Headers:             []string{"x-slack-retry-num", "x-slack-retry-reason"},
		Credentials:         []string{"x-slack-signature"},
		schemes:             []Scheme{Signature{Header: "X-Slack-Signature", Prefix: "v0=", Signed: "v0:{timestamp}:{body}", Timestamp: ref("header.x-slack-request-timestamp")}},
		describe:            describeSlack,
		isUnsignedHandshake: isSlackSSLCheck,
		answer:              answerSlack,
	},
	"standard": {
		Timeout:     10 * time.Second,
		Credentials: []string{"webhook-signature", "svix-signature"},
		schemes:     []Scheme{standardSignature("v1,"), standardSignature("v1a,")},
		parseKey:    parseStandardKey,
		alias:       "Svix-", usual: "Webhook-",
		idHeader: signature.HeaderID,
		describe: func(r *request) (string, string) { return "", cmp.Or(r.Header.Get(wire.HTTPMessage), r.text("type")) },
	},
	"stripe": {
		Timeout:     8 * time.Second,
		Credentials: []string{"stripe-signature"},
		schemes:     []Scheme{Signature{Header: "Stripe-Signature", Prefix: "v1=", Signed: "{timestamp}.{body}", Timestamp: ref("header.stripe-signature")}},
		describe:    inBody("id", "type"),
	},
	"twilio": {
		Timeout: 4 * time.Second, NeedsOK: true,
		Headers:     []string{"i-twilio-idempotency-token"},
		Credentials: []string{"x-twilio-signature"},
		schemes:     []Scheme{twilioSignature{}},
		idHeader:    "I-Twilio-Idempotency-Token",
		batches:     true,
		describe:    describeTwilio,
		answer:      answerTwilio,
	},
	"zoom": {
		Timeout: 2 * time.Second, NeedsOK: true,
		Headers:     []string{"x-zm-request-id", "x-zm-trackingid"},
		Credentials: []string{"x-zm-signature"},
		schemes:     []Scheme{Signature{Header: "X-Zm-Signature", Prefix: "v0=", Signed: "v0:{timestamp}:{body}", Timestamp: ref("header.x-zm-request-timestamp")}},
		describe:    func(r *request) (string, string) { return r.digest(), r.text("event") },
		answer:      answerZoom,
	},
}

var hubSignature = Signature{Header: "X-Hub-Signature-256", Prefix: "sha256=", Signed: "{body}"}

func standardSignature(version Prefix) Signature {
	return Signature{
		Header: signature.HeaderSignature, Prefix: version, Encoding: inBase64, public: version == "v1a,",
		Signed: "{header.webhook-id}.{timestamp}.{body}", Timestamp: ref("header.webhook-timestamp"),
	}
}

func describeGitLab(r *request) (id, eventType string) {
	id = r.Header.Get("Idempotency-Key")
	if chain := r.Header.Get("X-Gitlab-Event-UUID"); id == "" && chain != "" { // an event shares it with those that it causes
		id = chain + " " + r.digest()
	}
	return id, join(cmp.Or(r.text("object_kind"), r.text("event_name")), cmp.Or(r.text("object_attributes.action"), r.text("action")))
}

func describeSlack(r *request) (id, eventType string) {
	switch isForm := payload.IsForm(r.Body); {
	case isForm && r.text("command") != "":
		return r.text("trigger_id"), "command." + strings.TrimPrefix(r.text("command"), "/")
	case isForm:
		return r.text("trigger_id"), r.text("type")
	case r.text("type") == "event_callback":
		return r.text("event_id"), r.text("event.type")
	default:
		return "", r.text("type")
	}
}

func inBody(id, eventType string) func(*request) (string, string) {
	return func(r *request) (string, string) { return r.text(id), r.text(eventType) }
}

func join(kind, action string) string { return strings.Trim(kind+"."+action, ".") }

func ref(text string) *field.Ref {
	var r field.Ref
	if err := r.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return &r
}
