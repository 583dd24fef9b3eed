package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hopgate/hopgate/internal/config/decode"
)

// A secret must get from .env into a value as it was written, whatever dollar signs it has.
func FuzzDotEnv(f *testing.F) {
	f.Add("pa$ABC$$word$")
	f.Add("A=\"${B}\nC")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, secret string) {
		load := func(text string) *loader {
			if err := os.WriteFile(filepath.Join(dir, ".env"), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return newLoader(filepath.Join(dir, "routes.yaml"), Options{})
		}
		if l := load(secret); len(l.Errors) > 1 { // as a whole file
			t.Errorf("one file gives the errors %v", l.Errors)
		}
		if !utf8.ValidString(secret) || strings.ContainsAny(secret, "'\\\r\x00") {
			return
		}
		got, err := load("SECRET='" + secret + "'\n").expand(&decode.Node{Text: "<${SECRET}$$>"})
		if want := "<" + secret + "$>"; err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}
