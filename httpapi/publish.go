package httpapi

import (
	"errors"
	"mime"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/cloudevent"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/payload"
	"github.com/hopgate/hopgate/internal/problem"
)

func (a *API) publish(w http.ResponseWriter, r *http.Request, memory *share) error {
	if message := a.guard.Load().routes.Messages[config.Name(chi.URLParam(r, "message"))]; message != nil && message.Source != nil {
		return a.receive(w, r, memory, message)
	}
	post, err := a.admit(r, "publish")
	if err != nil {
		return err
	}
	if post.Events, err = memory.readEvent(w, r, post.Message); err != nil {
		return err
	}
	receipt, err := a.publishOne(r, post)
	if err != nil {
		return err
	}
	return respond(w, http.StatusAccepted, a.result(receipt))
}

func (a *API) publishOne(r *http.Request, post bridge.Post) (bridge.Receipt, error) {
	receipts, err := a.bridge.Publish(r.Context(), post)
	switch {
	case err != nil:
		return bridge.Receipt{}, err
	case receipts[0].Failure != nil:
		return bridge.Receipt{}, receipts[0].Failure
	}
	return receipts[0], nil
}

func (s *share) readEvent(w http.ResponseWriter, r *http.Request, message *config.Message) ([]payload.Item, error) {
	body, err := s.readBody(w, r, message.MaxSize)
	if errors.Is(err, errTooLarge) {
		return nil, problem.OverMaxSize(message.MaxSize)
	}
	return []payload.Item{{Body: body}}, err
}

const maxBatchSize config.Size = 16 << 20

func (a *API) publishBatch(w http.ResponseWriter, r *http.Request, memory *share) error {
	post, err := a.admit(r, "publish")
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
	a.guard.Load().charge(post.Client, len(receipts)-1)

	status, results := http.StatusAccepted, make([]result, len(receipts))
	for i, receipt := range receipts {
		if results[i] = a.result(receipt); receipt.Failure != nil {
			status = http.StatusMultiStatus
		}
	}
	return respond(w, status, map[string][]result{"results": results})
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

// admit returns a post, still without events, that the caller may make. A
// stranger does not learn which messages exist.
func (a *API) admit(r *http.Request, route string) (bridge.Post, error) {
	guard := a.guard.Load()
	client, err := guard.authenticate(r)
	if err != nil {
		return bridge.Post{}, err
	}
	post := bridge.Post{Header: r.Header}
	if post.Message, err = findMessage(guard.routes, r); err != nil {
		return post, err
	}
	switch name := post.Message.Name; {
	case post.Message.Route() != route:
		return post, problem.New(problem.UnknownMessage, "this message is not at this route; POST it to /%s/%s", post.Message.Route(), name)
	case post.Message.Source != nil:
		return post, problem.New(problem.Forbidden, "%s takes only its provider's signed requests, one event at a time", name)
	case client == nil:
		return post, nil
	case !client.Messages[name]:
		return post, problem.New(problem.Forbidden, "client %s may not publish %s; add it to that client's publish list", client.Name, name)
	}
	post.Client = client.Name
	return post, guard.throttle(client.Name)
}

func findMessage(routes *config.Routes, r *http.Request) (*config.Message, error) {
	name := config.Name(chi.URLParam(r, "message"))
	if message := routes.Messages[name]; message != nil {
		return message, nil
	}
	return nil, problem.New(problem.UnknownMessage, "there is no message %.200q; check the name, or add it under messages in the routes file", name)
}

// result is a receipt as the caller sees it.
type result struct {
	ID      string    `json:"id"`
	Routed  *bool     `json:"routed,omitempty"` // where the broker has said so
	Spooled bool      `json:"spooled,omitempty"`
	Error   *document `json:"error,omitempty"`
}

func (a *API) result(receipt bridge.Receipt) result {
	switch receipt.Fate {
	case bridge.Routed, bridge.Unrouted:
		return result{ID: receipt.ID, Routed: new(receipt.Fate == bridge.Routed)}
	case bridge.Failed:
		return result{ID: receipt.ID, Error: new(a.document(receipt.Failure))}
	default:
		return result{ID: receipt.ID, Spooled: receipt.Fate == bridge.Spooled}
	}
}
