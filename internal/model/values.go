package model

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/frame"
)

// maxNameSize leaves room for suffixes such as .retry.return within AMQP's 255 bytes.
const maxNameSize = 200

// NamePattern is the syntax of a [Name].
const NamePattern = `^[\w.-]+$`

var (
	nameSyntax = regexp.MustCompile(NamePattern)
	globSyntax = regexp.MustCompile(`^[\w.*-]+$`)
)

// Name identifies a message, subscription, client, domain or policy.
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

// Matches reports whether the glob covers a name.
func (g Glob) Matches(name Name) bool {
	matched, _ := path.Match(string(g), string(name)) // the syntax admits no bad pattern
	return matched
}

// OptionalShort is a [Short] that may be empty.
type OptionalShort string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *OptionalShort) UnmarshalText(text []byte) error {
	*k = OptionalShort(text)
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

// Expression is the source text of a program, such as a filter.
type Expression string

// UnmarshalText takes any text, since the program's compiler reports what is wrong with it.
func (e *Expression) UnmarshalText(text []byte) error {
	*e = Expression(text)
	return nil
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

// Recipient is the service that a sealed domain's messages are for.
type Recipient string

var recipientSyntax = regexp.MustCompile(`^[a-z0-9-]{1,64}$`)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Recipient) UnmarshalText(text []byte) error {
	if !recipientSyntax.Match(text) {
		return errors.New(`must be 1 to 64 lower-case letters, digits and "-"`)
	}
	*r = Recipient(text)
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
