package config

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire/frame"
)

func inUTF16(order binary.AppendByteOrder) func(string) string {
	return func(text string) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
			out = order.AppendUint16(out, unit)
		}
		return string(out)
	}
}

// What Windows editors and shells save must load like a clean file, positions included.
func TestEncodings(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for encoding, encode := range map[string]func(string) string{
		"BOM":           func(text string) string { return "\uFEFF" + text },
		"CRLF":          crlf,
		"UTF-16BE":      inUTF16(binary.BigEndian),
		"UTF-16LE-CRLF": func(text string) string { return inUTF16(binary.LittleEndian)(crlf(text)) },
	} {
		for _, name := range []string{"three-mistakes", "variables", "policy-layers"} {
			t.Run(encoding+"/"+name, func(t *testing.T) {
				files := readCase(t, "testdata/"+name+".txtar")
				for name, text := range files {
					if strings.Contains(name, ".") { // the files to load
						files[name] = encode(text)
					}
				}
				routes, err := load(t, files)
				checkErrors(t, err, files["errors"])
				if err == nil {
					checkValues(t, routes, files["values"])
				}
			})
		}
	}
}

// Each of these stops the parser, so they cannot share a file.
func TestUnusableYAML(t *testing.T) {
	bomb := "a0: &a0 [x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	for name, c := range map[string]struct{ text, want string }{
		"bare star":           {"a: 1\npublish: [*]", `routes.yaml:2: put quotes around a value that starts with "*"`},
		"variable in a list":  {"a: 1\ntoken: [${A}, hunter2]", `routes.yaml:2: put quotes around "${...}"`},
		"hash in a list":      {"a: 1\nbind: [#]\nb: 2", `routes.yaml:2: put quotes around a value that starts with "#"`},
		"leading placeholder": {"a: 1\nrouting_key: {body.a}.x", `routes.yaml:2: put quotes around a value that starts with "{"`},
		"tab":                 {"a:\n\tb: 1", "routes.yaml:2: indent with spaces"},
		"open quote":          {"a: 1\ntoken: \"hunter2", "routes.yaml:2: not valid YAML"},
		"two documents":       {"a: 1\n---\nb: 2", "routes.yaml:2: a second YAML document"},
		"only a comment":      {"# nothing", "routes.yaml: the file is empty"},
		"a billion aliases":   {bomb, "routes.yaml: once their aliases are expanded"},
		"an alias in itself":  {"a: &a [*a]", "routes.yaml: once their aliases are expanded"},
		"nested too deep":     {strings.Repeat("[", 40) + strings.Repeat("]", 40), "routes.yaml: 32 levels"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(t, map[string]string{"routes.yaml": c.text})
			checkErrors(t, err, c.want)
		})
	}
}

func TestFileThatCannotBeRead(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"gateway init":            nil,
		"over the limit of 4 MiB": {"routes.yaml": strings.Repeat("#", 4<<20+1)},
	} {
		if _, err := load(t, files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Other programs must be given the same AAD to read our frames.
func TestDomainAAD(t *testing.T) {
	routes, err := load(t, readCase(t, "testdata/settings.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	for name, aad := range map[model.Name]string{"orders": "d2/orders", "legacy": "bare"} {
		reader := frame.Symmetric(map[string]frame.Key{"k2": {}}, "k2", aad)
		if _, err := reader.Decrypt(routes.Encryption[name].Keyring.Encrypt(nil)); err != nil {
			t.Errorf("%s does not open with the AAD %q: %v", name, aad, err)
		}
	}
}
