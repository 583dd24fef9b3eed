package httpapi

import (
	"errors"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/event"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire/cloudevent"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

func (a *API) publish(w http.ResponseWriter, r *http.Request, memory *share) error {
	guard := a.guard.Load()
	if message := guard.sourced(r); message != nil {
		return a.receive(w, r, memory, message)
	}
	post, err := guard.admit(r, "publish")
	if err != nil {
		return err
	}
	if post.Events, err = memory.readEvent(w, r, post.Message); err != nil {
		return err
	}
	receipts, err := a.bridge.Publish(r.Context(), post)
	switch {
	case err != nil:
		return err
	case receipts[0].Failure != nil:
		return receipts[0].Failure
	}
	return respond(w, http.StatusAccepted, a.result(receipts[0]))
}

const maxBatchSize model.Size = 16 << 20

func (a *API) publishBatch(w http.ResponseWriter, r *http.Request, memory *share) error {
	guard := a.guard.Load()
	post, err := guard.admit(r, "publish")
	if err != nil {
		return err
	}
	body, err := memory.readBody(w, r, maxBatchSize)
	if errors.Is(err, errTooLarge) {
		return problem.New(problem.TooLarge, "the batch is over the limit of %s; split it", maxBatchSize)
	}
	if err != nil {
		return err
	}
	if post.Events, err = splitterFor(r)(payload.TrimBOM(body)); err != nil {
		return err
	}
	post.Header = r.Header.Clone()
	post.Header.Set("Content-Type", typeOfItems(r))
	receipts, err := a.bridge.Publish(r.Context(), post)
	if err != nil {
		return err
	}
	guard.charge(post.Client, len(receipts)-1)

	code, results := http.StatusAccepted, make([]result, len(receipts))
	for i, receipt := range receipts {
		results[i] = a.result(receipt)
		if receipt.Failure != nil {
			code = http.StatusMultiStatus
		}
	}
	return respond(w, code, map[string][]result{"results": results})
}

func typeOfItems(r *http.Request) string {
	if cloudevent.Is(r.Header.Get("Content-Type"), cloudevent.Batched) {
		return cloudevent.Structured
	}
	return "application/json"
}

// splitterFor lets a media type settle whether [1,2] is one message or two.
func splitterFor(r *http.Request) func([]byte) ([]payload.Item, error) {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if strings.HasSuffix(mediaType, "ndjson") || strings.Contains(mediaType, "jsonl") {
		return payload.SplitLines
	}
	return payload.Split
}

// result is a receipt as the caller sees it.
type result struct {
	ID        string    `json:"id"`
	Routed    *bool     `json:"routed,omitempty"` // where the broker has said so
	Spooled   bool      `json:"spooled,omitempty"`
	DeliverAt time.Time `json:"deliver_at,omitzero"`
	Error     *document `json:"error,omitempty"`
}

func (a *API) result(receipt bridge.Receipt) result {
	switch receipt.Fate {
	case event.Routed, event.Unrouted:
		return result{ID: receipt.ID, Routed: new(receipt.Fate == event.Routed)}
	case event.Failed:
		return result{ID: receipt.ID, Error: new(a.document(receipt.Failure))}
	default:
		return result{ID: receipt.ID, Spooled: receipt.Fate == event.Spooled, DeliverAt: receipt.DeliverAt}
	}
}
