package httpapi

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/problem"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

var errTooLarge = errors.New("the body is over its limit")

// readBody reads a whole body, unpacked, but never more than limit. Past that it
// fails with errTooLarge.
func (s *share) readBody(w http.ResponseWriter, r *http.Request, limit model.Size) (body []byte, err error) {
	// Packed bytes have a limit too, since any number of them can unpack to nothing.
	sent, maxSent := r.Body, 2*int64(limit)+4096
	if r.ContentLength < 0 || r.ContentLength > maxSent {
		sent = http.MaxBytesReader(w, sent, maxSent)
	}
	broken := "the body did not arrive whole, or not within a minute; send it again"
	switch encoding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
		if r.ContentLength > int64(limit) {
			return nil, errTooLarge
		}
		if r.ContentLength >= 0 {
			limit = model.Size(r.ContentLength)
		}
		body, err = s.readAll(sent, int(limit))
	case "gzip", "x-gzip":
		broken = "Content-Encoding says gzip, but the body is not gzip or did not arrive whole"
		var unpacked io.Reader
		if unpacked, err = gzip.NewReader(sent); err == nil {
			body, err = s.readAll(unpacked, int(limit))
		}
	default:
		w.Header().Set("Accept-Encoding", "gzip")
		return nil, problem.New(problem.UnsupportedEncoding, "this Content-Encoding is not supported; send the body as it is, or as gzip")
	}

	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		return body, nil
	case overLimit || errors.Is(err, errTooLarge):
		return nil, errTooLarge
	case errors.Is(err, errOverBudget):
		s.release()
		_, _ = io.Copy(io.Discard, sent) // many clients read no answer until they have sent it all
		return nil, problem.New(problem.Overloaded, "the gateway holds its limit of %s in large bodies, so this one was not published; send it again shortly", budgetSize)
	default:
		return nil, problem.New(problem.InvalidBody, "%s", broken)
	}
}

// readAll takes memory as the bytes come, and not for what a client only announces.
func (s *share) readAll(from io.Reader, limit int) ([]byte, error) {
	room := min(smallBody/4, limit)
	body := make([]byte, 0, room+1) // one more byte shows whether the body goes on
	for {
		n, err := from.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case len(body) > limit:
			return nil, errTooLarge
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, err
		case len(body) < cap(body):
			continue
		}
		room = min(4*room, limit)
		if err := s.resize(room); err != nil {
			return nil, err
		}
		body = append(make([]byte, 0, room+1), body...)
	}
}

func (s *share) readEvent(w http.ResponseWriter, r *http.Request, message *model.Message) ([]payload.Item, error) {
	body, err := s.readBody(w, r, message.MaxSize)
	if errors.Is(err, errTooLarge) {
		return nil, problem.OverMaxSize(message.MaxSize)
	}
	return []payload.Item{{Body: body}}, err
}
