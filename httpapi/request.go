package httpapi

import (
	"net/http"
	"time"

	"github.com/hopgate/hopgate/internal/problem"
)

func (a *API) request(w http.ResponseWriter, r *http.Request) error {
	post, err := a.admit(r, "request")
	if err != nil {
		return err
	}
	wait := post.Message.Reply.Timeout
	if query := r.URL.Query(); query.Has("timeout") {
		asked, err := time.ParseDuration(query.Get("timeout"))
		if err != nil || asked <= 0 {
			return problem.New(problem.InvalidQuery, "timeout must be a duration with a unit, such as 500ms or 5s")
		}
		wait = min(wait, asked)
	}
	if post.Events, err = readEvent(w, r, post.Message); err != nil {
		return err
	}
	reply, err := a.bridge.Request(r.Context(), post, wait)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", reply.ContentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(reply.Body) // a caller that has left needs no answer
	return nil
}
