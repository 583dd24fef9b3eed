package model

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hopgate/hopgate/internal/wire"
)

func FuzzDuration(f *testing.F) {
	f.Add("1d 12H", int64(72*time.Hour))
	f.Add("-1.5h", int64(90*time.Second))
	f.Fuzz(func(t *testing.T, text string, nanoseconds int64) {
		got, err := ParseDuration(text)
		if want, goErr := time.ParseDuration(text); goErr == nil && (err != nil || got != want) {
			t.Errorf("%q gives %v, %v, but Go reads %v", text, got, err, want)
		}
		if err == nil && got < 0 && !strings.Contains(text, "-") {
			t.Errorf("%q overflows to %v", text, got)
		}
		want := time.Duration(nanoseconds) % (100_000 * 24 * time.Hour) // days have up to five digits
		if got, err := ParseDuration(FormatDuration(want)); err != nil || got != want {
			t.Errorf("%v is read back as %v, %v", want, got, err)
		}
	})
}

func FuzzSize(f *testing.F) {
	f.Add("1.5 MiB")
	f.Add("999999999999gb")
	f.Fuzz(func(t *testing.T, text string) {
		var size, again Size
		if size.UnmarshalText([]byte(text)) != nil {
			return
		}
		if size < 0 {
			t.Errorf("%q overflows to %d", text, size)
		}
		shown := strings.TrimSuffix(size.String(), " bytes")
		if err := again.UnmarshalText([]byte(shown)); size < 1e12 && (err != nil || again != size) {
			t.Errorf("%q is shown as %v, and read back as %d, %v", text, size, again, err)
		}
	})
}

func FuzzRate(f *testing.F) {
	f.Add("500/s")
	f.Add("1 / Hour")
	f.Fuzz(func(t *testing.T, text string) {
		var r Rate
		if r.UnmarshalText([]byte(text)) != nil {
			return
		}
		if r.PerSecond() <= 0 || !r.Limiter().Allow() || !r.Pacer().Allow() || !strings.HasPrefix(text, fmt.Sprint(r.count)) {
			t.Errorf("%q gives %+v, which has another count or lets nothing through", text, r)
		}
	})
}

// Both kinds of glob use path.Match, and count on their syntax to keep its other special characters out.
func FuzzGlob(f *testing.F) {
	f.Add("order.*", "order.created")
	f.Add("X-Tenant-*", "x-tenant-id")
	f.Add("[a-z]?", "ab")
	f.Fuzz(func(t *testing.T, text, name string) {
		if new(Name).UnmarshalText([]byte(name)) != nil {
			return
		}
		covers := func(glob, name string) bool {
			return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + "$").MatchString(name)
		}
		var glob Glob
		if glob.UnmarshalText([]byte(text)) == nil && glob.Matches(Name(name)) != covers(text, name) {
			t.Errorf("the glob %q is wrong about the message %q", text, name)
		}
		var header HeaderGlob
		name = strings.ToLower(name)
		if header.UnmarshalText([]byte(text)) == nil && header.Matches(name) != (covers(string(header), name) && (string(header) == name || !wire.IsReservedAMQP(name))) {
			t.Errorf("the glob %q is wrong about the header %q", text, name)
		}
	})
}
