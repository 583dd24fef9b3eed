package httpapi

import (
	"net/http"
	"time"

	"github.com/hopgate/hopgate/internal/problem"
)

func (a *API) request(w http.ResponseWriter, r *http.Request, memory *share) error {
	post, err := a.guard.Load().admit(r, "request")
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
	if post.Events, err = memory.readEvent(w, r, post.Message); err != nil {
		return err
	}
	reply, err := a.bridge.Request(r.Context(), post, wait)
	if err != nil {
		return err
	}
	begin(w, http.StatusOK, reply.ContentType)
	_, _ = w.Write(reply.Body) // a caller that has left needs no answer
	return nil
}
