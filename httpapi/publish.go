package httpapi

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/hopgate/hopgate/bridge"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/problem"
)

func (a *api) publish(w http.ResponseWriter, r *http.Request) error {
	message, err := a.admit(r)
	if err != nil {
		return err
	}
	body, err := readBody(w, r, message.MaxSize)
	if err != nil {
		return err
	}
	receipt, err := a.bridge.Publish(r.Context(), bridge.Event{Message: message, Header: r.Header, Body: body})
	if err != nil {
		return err
	}
	return respond(w, http.StatusAccepted, receipt)
}

// admit returns the message that the caller may publish. A stranger does not learn which exist.
func (a *api) admit(r *http.Request) (*config.Message, error) {
	client, err := a.guard.authenticate(r)
	if err != nil {
		return nil, err
	}
	name := config.Name(chi.URLParam(r, "message"))
	message := a.routes.Messages[name]
	if message == nil {
		return nil, problem.New(problem.UnknownMessage, "there is no message %.200q; check the name, or add it under messages in the routes file", name)
	}
	if client != nil && !client.Messages[name] {
		return nil, problem.New(problem.Forbidden, "client %s may not publish %s; add it to that client's publish list", client.Name, name)
	}
	return message, nil
}
