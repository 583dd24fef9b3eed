package wire

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"testing"
	"time"
)

func FuzzUnpack(f *testing.F) {
	f.Add("gzip, UTF-8", []byte("hello"), uint16(5))
	f.Add("deflate", []byte("x\x9cKLL\x04\x00\x02I\x01$"), uint16(2))
	gzipper, zlibber := gzip.NewWriter(nil), zlib.NewWriter(nil)
	f.Fuzz(func(t *testing.T, encoding string, body []byte, limit uint16) {
		m := Message{ContentEncoding: encoding, Body: body}
		if !m.IsPacked() {
			return
		}
		if size, _ := m.Unpack(io.Discard, int64(limit)); size > int64(limit)+1 {
			t.Errorf("unpacked %d bytes under a limit of %d", size, limit)
		}

		var packed, unpacked bytes.Buffer
		gzipper.Reset(&packed)
		zlibber.Reset(&packed)
		packer := map[string]io.WriteCloser{"gzip": gzipper, "deflate": zlibber}[m.Encoding()]
		_, _ = packer.Write(body) // a buffer cannot fail
		_ = packer.Close()
		m.Body = packed.Bytes()
		_, err := m.Unpack(&unpacked, int64(limit))
		if fits := len(body) <= int(limit); fits && (err != nil || !bytes.Equal(unpacked.Bytes(), body)) || !fits && !errors.Is(err, ErrUnpacksTooLarge) {
			t.Errorf("%q under a limit of %d comes back as %q, %v", body, limit, &unpacked, err)
		}
	})
}

func FuzzKeptResponse(f *testing.F) {
	f.Add([]byte(`{"v":1,"domain":"orders","data":"AA=="}`), uint8(8))
	f.Fuzz(func(t *testing.T, body []byte, limit uint8) {
		if kept, ok := ReadKeptResponse(string(body)); ok && kept.Domain != "" {
			if data, err := kept.Decrypt(nil); err == nil {
				t.Errorf("an encrypted response gives %q without a key", data)
			}
		}
		kept, ok := ReadKeptResponse(KeepResponse(body, int(limit), "", nil))
		data, err := kept.Decrypt(nil)
		if want := body[:min(len(body), int(limit))]; !ok || err != nil || !bytes.Equal(data, want) || kept.Truncated != (len(want) < len(body)) {
			t.Errorf("%q under a limit of %d comes back as %+v, %v", body, limit, kept, err)
		}
	})
}

// Any program may write these headers. A dead letter must keep what they say, and its replay must start afresh.
func FuzzFailureHeaders(f *testing.F) {
	f.Add("rejected", "billing", "3", "2", "orders", "order.eu", `{"cause":"RETRIES_EXHAUSTED","errorCode":"HTTP_500","attemptCount":8}`)
	f.Add("expired", "billing.retry.5s", "99999999999999999999", "0", "", "", `{"attemptCount":"x"}`)
	f.Fuzz(func(t *testing.T, reason, queue, count, attempts, exchange, key, failure string) {
		death := Headers{"reason": reason, "queue": queue, "count": count, "exchange": exchange, "routing-keys": []any{key}}
		m := Message{Headers: Headers{headerDeath: []any{death, reason, death}, HeaderAttempts: attempts, HeaderFailureReason: failure}}
		if got := m.Attempts("billing"); got < 0 {
			t.Errorf("the message has used %d attempts", got)
		}
		now := time.Unix(0, 0)
		dead := m.DeadCopy("dead", m.Failure(), now, now)
		if dead.Failure() != m.Failure() {
			t.Errorf("the failure %+v becomes %+v", m.Failure(), dead.Failure())
		}
		if gotExchange, gotKey := dead.Origin(); exchange+key != "" && (gotExchange != exchange || gotKey != key) {
			t.Errorf("the origin %q, %q becomes %q, %q", exchange, key, gotExchange, gotKey)
		}
		if replay := dead.ReplayCopy("billing", now); replay.Attempts("billing") != 0 || replay.Failure() != (Failure{}) {
			t.Errorf("the replay has the headers %v", replay.Headers)
		}
	})
}
