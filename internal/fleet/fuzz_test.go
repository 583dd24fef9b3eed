package fleet

import (
	"bytes"
	"testing"

	"github.com/golang/snappy"

	"github.com/hopgate/hopgate/internal/status"
)

func FuzzHeartbeat(f *testing.F) {
	f.Add([]byte(`{"v":1,"name":"a","seen_at":"2026-01-31T08:00:00Z","subscriptions":[{"name":"billing"}],"orders":{"billing":"1"}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		decodeHeartbeat(text) // as if it were compressed
		h, ok := decodeHeartbeat(snappy.Encode(nil, text))
		if !ok {
			return
		}
		answersOf([]status.Heartbeat{h}, order{Queue: "billing"})
		entry := encodeHeartbeat(h)
		if again, ok := decodeHeartbeat(entry); !ok || !bytes.Equal(encodeHeartbeat(again), entry) {
			t.Errorf("%+v is read back as %+v, %v", h, again, ok)
		}
	})
}

func FuzzOrder(f *testing.F) {
	f.Add([]byte(`{"v":1,"id":"1","queue":"billing","paused":true,"at":"2026-01-31T08:00:00Z"}`))
	f.Fuzz(func(t *testing.T, entry []byte) {
		o, ok := decodeOrder(entry)
		if !ok {
			return
		}
		if again, ok := decodeOrder(o.encode()); !ok || again.ID != o.ID || again.Queue != o.Queue || again.Paused != o.Paused || !again.At.Equal(o.At) {
			t.Errorf("%+v is read back as %+v, %v", o, again, ok)
		}
	})
}
