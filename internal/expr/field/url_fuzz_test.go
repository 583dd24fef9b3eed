package field

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// Whatever a value holds, it must give the URL the same shape as a plain word does.
func FuzzURL(f *testing.F) {
	f.Add("https://shop.example/a%2Fb/{header.x-b}?c={id}&d=1", "../x?y=1&z#%")
	f.Add("http://shop.example/{message}.{routing_key}", "..")
	f.Fuzz(func(t *testing.T, written, value string) {
		template, err := ParseURL(written, func(text string) string { return text })
		if err != nil || !strings.HasPrefix(written, "http://") && !strings.HasPrefix(written, "https://") {
			return
		}
		expand := func(value string) (string, error) {
			return template.Expand(Source{Header: http.Header{"X-B": {value}}, ID: value, Message: value, RoutingKey: value})
		}
		plain, plainErr := expand("word")
		got, err := expand(value)
		if plainErr != nil || err != nil {
			return
		}
		for _, separator := range []string{"/", "?", "&", "=", "#", ";", " "} {
			if strings.Count(got, separator) != strings.Count(plain, separator) {
				t.Errorf("%q gives %q, which adds a %q to %q", value, got, separator, plain)
			}
		}
		if _, err := url.ParseRequestURI(got); err != nil {
			t.Errorf("%q gives %q: %v", value, got, err)
		}
	})
}
