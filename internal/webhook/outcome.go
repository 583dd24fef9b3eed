package webhook

import (
	"crypto/tls"
	"errors"
	"math"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/hopgate/hopgate/policies"
)

// classify says why a call got no response.
func classify(err error) policies.Failure {
	netErr, _ := errors.AsType[net.Error](err)
	opErr, _ := errors.AsType[*net.OpError](err)
	switch {
	case is[*net.DNSError](err):
		return policies.DNS
	case netErr != nil && netErr.Timeout():
		return policies.Timeout
	case errors.Is(err, syscall.ECONNREFUSED):
		return policies.ConnectionRefused
	case is[*tls.CertificateVerificationError](err), is[tls.RecordHeaderError](err), errors.Is(err, http.ErrSchemeMismatch),
		opErr != nil && opErr.Op == "remote error": // how crypto/tls reports the peer's alert
		return policies.TLS
	default:
		return policies.Broken
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// retryAfter reads a Retry-After header, in seconds or as a date. Anything else is 0.
func retryAfter(value string, now time.Time) time.Duration {
	if value == "" {
		return 0
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(date.Sub(now), 0)
	}
	seconds, _ := strconv.ParseUint(value, 10, 64) // too large a number gives the largest
	return time.Duration(min(seconds, math.MaxInt32)) * time.Second
}
