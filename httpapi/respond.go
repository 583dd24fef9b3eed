package httpapi

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/hopgate/hopgate/internal/problem"
)

// handler answers a request, or returns an error for [responder.handle] to answer with.
type handler func(http.ResponseWriter, *http.Request) error

var statuses = map[problem.Code]int{
	problem.InvalidJSON:         http.StatusBadRequest,
	problem.InvalidHeader:       http.StatusBadRequest,
	problem.InvalidBody:         http.StatusBadRequest,
	problem.InvalidQuery:        http.StatusBadRequest,
	problem.RequestFailed:       http.StatusBadGateway,
	problem.RequestTimeout:      http.StatusGatewayTimeout,
	problem.Unauthorized:        http.StatusUnauthorized,
	problem.BadSignature:        http.StatusUnauthorized,
	problem.Forbidden:           http.StatusForbidden,
	problem.NotFound:            http.StatusNotFound,
	problem.UnknownMessage:      http.StatusNotFound,
	problem.MethodNotAllowed:    http.StatusMethodNotAllowed,
	problem.TooLarge:            http.StatusRequestEntityTooLarge,
	problem.UnsupportedEncoding: http.StatusUnsupportedMediaType,
	problem.MissingField:        http.StatusUnprocessableEntity,
	problem.InvalidField:        http.StatusUnprocessableEntity,
	problem.SchemaViolation:     http.StatusUnprocessableEntity,
	problem.KeyReused:           http.StatusUnprocessableEntity,
	problem.RateLimited:         http.StatusTooManyRequests,
	problem.Internal:            http.StatusInternalServerError,
	problem.BrokerUnavailable:   http.StatusServiceUnavailable,
	problem.BrokerBlocked:       http.StatusServiceUnavailable,
	problem.BrokerRejected:      http.StatusServiceUnavailable,
	problem.Unroutable:          http.StatusServiceUnavailable,
	problem.Overloaded:          http.StatusServiceUnavailable,
	problem.IssuerUnavailable:   http.StatusServiceUnavailable,
	problem.NotReady:            http.StatusServiceUnavailable,
	problem.OutcomeUnknown:      http.StatusGatewayTimeout,
}

// document is an RFC 9457 problem document.
type document struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	*problem.Error
}

type responder struct {
	log *slog.Logger
	// challenges name the schemes that a 401 asks for. Some senders give their password only when asked.
	challenges []string
}

// handle is the one place where an error becomes a response.
func (a responder) handle(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := h(w, r)
		if err == nil {
			return
		}
		doc := a.document(err)
		switch doc.Status {
		case http.StatusUnauthorized:
			for _, challenge := range a.challenges {
				w.Header().Add("WWW-Authenticate", challenge)
			}
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			w.Header().Set("Retry-After", strconv.Itoa(int(doc.RetryAfter.Seconds())+1))
		}
		a.log.Debug("refused a request", "code", doc.Code)
		write(w, doc.Status, "application/problem+json", doc)
	}
}

func (a responder) document(err error) document {
	failure, ok := errors.AsType[*problem.Error](err)
	if !ok {
		a.log.Error("a request failed", "error", err)
		failure = problem.New(problem.Internal, "the gateway failed; its log says why")
	}
	status := statuses[failure.Code]
	return document{http.StatusText(status), status, failure}
}

func respond(w http.ResponseWriter, status int, body any) error {
	write(w, status, "application/json", body)
	return nil
}

var noSniff = []string{"nosniff"}

// begin starts an answer, which the caller then has a minute to read.
func begin(w http.ResponseWriter, status int, contentType string) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)) // it fails on a closed connection
	w.Header()["Content-Type"], w.Header()["X-Content-Type-Options"] = []string{contentType}, noSniff
	w.WriteHeader(status)
}

func write(w http.ResponseWriter, status int, contentType string, body any) {
	begin(w, status, contentType)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // a caller that has left needs no answer
}
