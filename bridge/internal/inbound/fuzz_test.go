package inbound

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire"
)

func FuzzDeliveryTime(f *testing.F) {
	f.Add("3d", false)
	f.Add("2562047h", false)
	f.Add("2026-02-01t08:00:00.0001+01:00", true)
	f.Add("9999-12-31T23:59:59Z", true)
	now, message := time.Date(2026, 1, 31, 8, 0, 0, 0, time.UTC), &model.Message{MaxDelay: 365 * 24 * time.Hour}
	f.Fuzz(func(t *testing.T, text string, isTime bool) {
		name := wire.HTTPDelay
		if isTime {
			name = wire.HTTPDeliverAt
		}
		at, err := deliveryTime(message, http.Header{name: {text}}, now)
		if refusal, ok := errors.AsType[*problem.Error](err); ok && refusal.Code == problem.InvalidHeader {
			return
		}
		m := wire.Message{Headers: wire.Headers{}}
		m.SetDeliverAt(at)
		if err != nil || at.Before(now) || at.Sub(now) > message.MaxDelay || !m.DeliverAt().Equal(at) {
			t.Errorf("%s: %q gives %v, %v, which travels as %v", name, text, at, err, m.DeliverAt())
		}
	})
}

func FuzzDedupEntry(f *testing.F) {
	f.Add("delayed@1769846400000 c2lnbg")
	f.Add("routed ")
	f.Fuzz(func(t *testing.T, value string) {
		receipt, fingerprint := readEntry("id", value)
		d := &draft{receipt: receipt, key: repeatKey{fingerprint: fingerprint}}
		for _, outcome := range []event.Outcome{receipt.Fate, claimed} {
			again, same := readEntry("id", new(deduplicator).entry(d, outcome).Value)
			if again.Fate != outcome || !again.DeliverAt.Equal(receipt.DeliverAt) || same != fingerprint {
				t.Errorf("%+v, %q is read back as %+v, %q", receipt, fingerprint, again, same)
			}
		}
	})
}
