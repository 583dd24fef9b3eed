package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"github.com/go-chi/chi/v5"

	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
)

type deadLetterHandler func(*http.Request, deadletter.Queue) (any, error)

// withDeadLetters lets one handler at a time use a subscription's dead letters.
func (a *admin) withDeadLetters(h deadLetterHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		routes, name := a.Routes(), model.Name(chi.URLParam(r, "subscription"))
		if routes.Subscriptions[name] == nil {
			return unknownSubscription(name)
		}
		lock, _ := a.browsing.LoadOrStore(name, make(chan struct{}, 1))
		select {
		case lock.(chan struct{}) <- struct{}{}:
			defer func() { <-lock.(chan struct{}) }()
		case <-r.Context().Done():
			return nil
		}
		result, err := h(r, deadletter.Queue{Broker: a.Broker, Routes: routes, Subscription: routes.Subscriptions[name], Emit: a.Emit})
		switch _, isProblem := errors.AsType[*problem.Error](err); {
		case err == nil:
			return respond(w, http.StatusOK, result)
		case isProblem:
			return err
		case errors.Is(err, deadletter.ErrNotFound):
			return problem.New(problem.NotFound, "%v", err)
		case errors.Is(err, deadletter.ErrNoSelection), errors.Is(err, deadletter.ErrBroadcast), errors.Is(err, deadletter.ErrNotOne), errors.Is(err, deadletter.ErrNoTiers):
			return problem.New(problem.InvalidField, "%v", err)
		default:
			return problem.New(problem.BrokerUnavailable, "%v", err)
		}
	}
}

func selectionOf(r *http.Request) (selection deadletter.Selection, err error) {
	query := r.URL.Query()
	selection = deadletter.Selection{IDs: query["id"], Fingerprints: query["fingerprint"], Cause: query.Get("cause"), Code: query.Get("code"), Search: query.Get("search")}
	if selection.Since, err = sinceOf(r); err != nil {
		return selection, err
	}
	selection.Limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	if err != nil || selection.Limit < 0 || selection.Limit > 1000 {
		return selection, problem.New(problem.InvalidQuery, "limit must be from 0 to 1000")
	}
	return selection, nil
}

func (a *admin) show(r *http.Request, queue deadletter.Queue) (any, error) {
	selection, err := selectionOf(r)
	if err != nil {
		return nil, err
	}
	decrypt := r.URL.Query().Get("decrypt") == "true"
	detail, err := queue.Show(r.Context(), selection, decrypt)
	if err == nil && decrypt {
		a.Log.Info("an operator decrypted a dead letter", "subscription", queue.Subscription.Name, "id", detail.ID, "from", r.RemoteAddr)
	}
	return detail, err
}

// maxChangeSize has room for the largest message, as Base64.
const maxChangeSize = 24 << 20

func (a *admin) change(did string, operation func(deadletter.Queue, context.Context, deadletter.Change) (deadletter.Progress, error)) deadLetterHandler {
	return func(r *http.Request, queue deadletter.Queue) (any, error) {
		change, err := changeOf(r)
		if err != nil {
			return nil, err
		}
		progress, err := operation(queue, r.Context(), change)
		if !change.DryRun && (err == nil || progress.Done > 0) {
			a.Log.Info("an operator "+did, "subscription", queue.Subscription.Name, "count", progress.Done, "from", r.RemoteAddr)
		}
		return progress, err
	}
}

func changeOf(r *http.Request) (deadletter.Change, error) {
	var sent struct {
		deadletter.Change
		Text   *string `json:"body"`
		Binary []byte  `json:"body_base64"`
	}
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxChangeSize))
	decoder.DisallowUnknownFields() // a misspelt condition would select more than was meant
	if err := decoder.Decode(&sent); err != nil || sent.Limit < 0 || sent.Rate < 0 || sent.Text != nil && sent.Binary != nil {
		return sent.Change, problem.New(problem.InvalidJSON, "the body must be an object with some of ids, fingerprints, cause, code, search, since, until, limit, all, dry_run, rate, and body or body_base64")
	}
	sent.Body = sent.Binary
	if sent.Text != nil {
		sent.Body = append([]byte{}, *sent.Text...)
	}
	return sent.Change, nil
}
