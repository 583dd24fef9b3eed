package httpapi

import (
	"crypto/rand"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"

	"github.com/hopgate/hopgate/internal/auth"
)

//go:embed console
var consoleFiles embed.FS

// consolePolicy lets nothing run or load but the page's own parts, whatever a dead letter
// holds. Trusted types make the browser refuse to parse a string as markup.
const consolePolicy = "default-src 'none'; style-src 'nonce-%[1]s'; script-src 'nonce-%[1]s'; connect-src 'self'; img-src data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// consolePage is one document with its styles and modules inside. So it needs no route
// but its own, and a load balancer cannot mix the modules of two versions. It holds no
// data, and so can be the sign-in page too.
//
// It is no text/template, whose reflection keeps the linker from dropping any unused method.
// That would add over 10 MB to the binary.
var consolePage = sync.OnceValues(func() (string, error) {
	imports, err := consoleImportMap()
	read := func(name string) string {
		text, readErr := consoleFiles.ReadFile("console/" + name)
		err = errors.Join(err, readErr)
		return string(text)
	}
	styles := read("parts.css") + read("overview.css") + read("views.css")
	page := strings.NewReplacer("{{styles}}", styles, "{{importMap}}", imports).Replace(read("index.html"))
	return page, err
})

// consoleImportMap gives each module as a data URL.
func consoleImportMap() (string, error) {
	paths, err := fs.Glob(consoleFiles, "console/*.js")
	if err != nil {
		return "", err
	}
	imports := map[string]string{}
	for _, path := range paths {
		source, err := consoleFiles.ReadFile(path)
		if err != nil {
			return "", err
		}
		// Nothing can be relative to a data URL, so the modules import each other by their names in the map.
		module := strings.ReplaceAll(string(source), ` from "./`, ` from "console/`) + "//# sourceURL=" + path
		imports[path] = "data:text/javascript;base64," + base64.StdEncoding.EncodeToString([]byte(module))
	}
	text, err := json.Marshal(map[string]any{"imports": imports})
	return string(text), err
}

func (a *admin) console(w http.ResponseWriter, r *http.Request) error {
	if err := auth.CheckAdminHost(r, a.Routes().Admin); err != nil {
		return err
	}
	page, err := consolePage()
	if err != nil {
		return err
	}
	nonce := rand.Text()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(consolePolicy, nonce))
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, strings.ReplaceAll(page, "{{nonce}}", nonce)) // a caller that has left needs no answer
	return nil
}
