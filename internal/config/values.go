package config

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"path"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/hopgate/hopgate/internal/frame"
	"github.com/hopgate/hopgate/internal/wire"
)

// maxNameSize leaves room for suffixes such as .retry.return within AMQP's 255 bytes.
const maxNameSize = 200

var (
	nameSyntax = regexp.MustCompile(`^[\w.-]+$`)
	globSyntax = regexp.MustCompile(`^[\w.*-]+$`)
)

// Name identifies a message, subscription, client, domain, policy or queue.
type Name string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Name) UnmarshalText(text []byte) error {
	if len(text) > maxNameSize || !nameSyntax.Match(text) {
		return fmt.Errorf(`must be a name of 1 to %d letters, digits, ".", "_" and "-"`, maxNameSize)
	}
	*n = Name(text)
	return nil
}

// Glob is a message's name in which "*" matches any run of characters.
type Glob string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (g *Glob) UnmarshalText(text []byte) error {
	if len(text) > maxNameSize || !globSyntax.Match(text) {
		return errors.New(`must be a message's name, in which "*" matches anything; write several as [a, b]`)
	}
	*g = Glob(text)
	return nil
}

func (g Glob) matches(name Name) bool {
	matched, _ := path.Match(string(g), string(name)) // the syntax admits no bad pattern
	return matched
}

// BindingKey selects the routing keys that reach a queue. It may be empty.
type BindingKey string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *BindingKey) UnmarshalText(text []byte) error {
	*k = BindingKey(text)
	return wire.CheckShort(string(text))
}

// Short is text that fits an AMQP name or property.
type Short string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Short) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("is empty")
	}
	*s = Short(text)
	return wire.CheckShort(string(text))
}

// KID names a key within its domain.
type KID string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *KID) UnmarshalText(text []byte) error {
	if len(text) == 0 || len(text) > frame.MaxKIDSize {
		return fmt.Errorf("must be a key id of 1 to %d bytes", frame.MaxKIDSize)
	}
	*k = KID(text)
	return nil
}

// HeaderName is the name of a header that the user adds to webhook calls.
type HeaderName string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *HeaderName) UnmarshalText(text []byte) error {
	name := string(text)
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("must be an HTTP header's name")
	case wire.IsReservedHTTP(name):
		return fmt.Errorf("cannot be %s, which the gateway or HTTP itself sets", name)
	}
	*h = HeaderName(http.CanonicalHeaderKey(name))
	return nil
}

// Address is a host and port to listen on.
type Address string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) error {
	_, port, _ := net.SplitHostPort(string(text))
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return errors.New("must be a host and a port, such as 127.0.0.1:8080 or :8080")
	}
	*a = Address(text)
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) { return []byte(a), nil }

// IsLoopback reports whether only this machine can reach the address. The port is optional.
func (a Address) IsLoopback() bool {
	host, _, err := net.SplitHostPort(string(a))
	if err != nil {
		host = strings.Trim(string(a), "[]")
	}
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// Size is a number of bytes.
type Size int64

var (
	sizeSyntax = regexp.MustCompile(`^(\d{1,12}(?:\.\d+)?) *([a-z]*)$`)
	sizeUnits  = map[string]float64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	match := sizeSyntax.FindStringSubmatch(strings.ToLower(string(text)))
	if match == nil || sizeUnits[match[2]] == 0 {
		return errors.New("must be a size, such as 512KiB or 1MiB")
	}
	number, _ := strconv.ParseFloat(match[1], 64) // the syntax admits only numbers
	*s = Size(min(number*sizeUnits[match[2]], 1<<62))
	return nil
}

func (s Size) String() string {
	for _, unit := range []string{"GiB", "MiB", "KiB"} {
		if size := Size(sizeUnits[strings.ToLower(unit)]); s%size == 0 {
			return fmt.Sprintf("%d %s", s/size, unit)
		}
	}
	return fmt.Sprintf("%d bytes", s)
}

// Content says what a message's body may be.
type Content string

// The kinds of content.
const (
	JSON   Content = "json"
	Opaque Content = "any"
)

// Choices lists the values that a routes file may use.
func (Content) Choices() []string { return []string{string(JSON), string(Opaque)} }

// TopologyMode says whether the gateway may change the broker's topology.
type TopologyMode string

// The topology modes.
const (
	Declare TopologyMode = "declare"
	Verify  TopologyMode = "verify"
)

// Choices lists the values that a routes file may use.
func (TopologyMode) Choices() []string { return []string{string(Declare), string(Verify)} }
