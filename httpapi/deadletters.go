package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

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
		result, err := h(r, deadletter.Queue{Broker: a.Broker, Routes: routes, Subscription: routes.Subscriptions[name]})
		switch _, isProblem := errors.AsType[*problem.Error](err); {
		case err == nil:
			return respond(w, http.StatusOK, result)
		case isProblem:
			return err
		case errors.Is(err, deadletter.ErrNotFound):
			return problem.New(problem.NotFound, "%v", err)
		case errors.Is(err, deadletter.ErrNoSelection), errors.Is(err, deadletter.ErrBroadcast):
			return problem.New(problem.InvalidField, "%v", err)
		default:
			return problem.New(problem.BrokerUnavailable, "%v", err)
		}
	}
}

func selectionOf(r *http.Request) (selection deadletter.Selection, err error) {
	query := r.URL.Query()
	selection = deadletter.Selection{IDs: query["id"], Cause: query.Get("cause"), Code: query.Get("code")}
	if query.Has("since") {
		if err := selection.Since.UnmarshalText([]byte(query.Get("since"))); err != nil {
			return selection, problem.New(problem.InvalidQuery, "%v", err)
		}
	}
	selection.Limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	if err != nil || selection.Limit < 0 || selection.Limit > 1000 {
		return selection, problem.New(problem.InvalidQuery, "limit must be from 0 to 1000")
	}
	return selection, nil
}

// listing counts all of the selected letters, and holds the first of them.
type listing struct {
	Total   int                 `json:"total"`
	Undated int                 `json:"undated,omitempty"`
	Groups  []*group            `json:"groups"`
	Letters []deadletter.Letter `json:"letters"`
}

type group struct {
	Cause  string    `json:"cause"`
	Code   string    `json:"code"`
	Count  int       `json:"count"`
	Latest time.Time `json:"latest,omitzero"`
}

// maxGroups bounds a listing, in case another program writes something unique into every code.
const maxGroups = 200

func (a *admin) list(r *http.Request, queue deadletter.Queue) (any, error) {
	selection, err := selectionOf(r)
	if err != nil {
		return nil, err
	}
	shown, found := selection.Limit, listing{Groups: []*group{}, Letters: []deadletter.Letter{}}
	selection.Limit = 0
	found.Undated, err = queue.List(r.Context(), selection, func(letter deadletter.Letter) error {
		found.Total++
		if found.Total <= shown {
			found.Letters = append(found.Letters, letter)
		}
		found.count(letter)
		return nil
	})
	slices.SortStableFunc(found.Groups, func(a, b *group) int { return b.Count - a.Count })
	return found, err
}

func (l *listing) count(letter deadletter.Letter) {
	i := slices.IndexFunc(l.Groups, func(g *group) bool { return g.Cause == letter.Cause && g.Code == letter.Code })
	if i < 0 && len(l.Groups) == maxGroups {
		return
	}
	if i < 0 {
		i, l.Groups = len(l.Groups), append(l.Groups, &group{Cause: letter.Cause, Code: letter.Code})
	}
	l.Groups[i].Count++
	if letter.FailedAt.After(l.Groups[i].Latest) {
		l.Groups[i].Latest = letter.FailedAt
	}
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

const maxChangeSize = 1 << 20

func (a *admin) change(did string, operation func(deadletter.Queue, context.Context, deadletter.Change) (deadletter.Progress, error)) deadLetterHandler {
	return func(r *http.Request, queue deadletter.Queue) (any, error) {
		var change deadletter.Change
		decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxChangeSize))
		decoder.DisallowUnknownFields() // a misspelt condition would select more than was meant
		if err := decoder.Decode(&change); err != nil || change.Limit < 0 || change.Rate < 0 {
			return nil, problem.New(problem.InvalidJSON, "the body must be an object with some of ids, cause, code, since, limit, all, dry_run and rate")
		}
		progress, err := operation(queue, r.Context(), change)
		if !change.DryRun && (err == nil || progress.Done > 0) {
			a.Log.Info("an operator "+did+" dead letters", "subscription", queue.Subscription.Name, "count", progress.Done, "from", r.RemoteAddr)
		}
		return progress, err
	}
}
