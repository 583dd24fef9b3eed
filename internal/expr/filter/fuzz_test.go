package filter

import (
	"errors"
	"fmt"
	"testing"

	"github.com/hopgate/hopgate/internal/expr"
)

func FuzzFilter(f *testing.F) {
	f.Add(`body.n / 2 > 1 && header["x-a"] == message`, []byte(`{"n":18446744073709551615}`))
	f.Add(`body.all(x, x % 0.5 == -x)`, []byte(`[1e400, null]`))
	f.Fuzz(func(t *testing.T, text string, body []byte) {
		filter, err := Compile(text)
		if syntax, ok := errors.AsType[*SyntaxError](err); ok && syntax.Reason == "" {
			t.Errorf("%q is refused without a reason", text)
		}
		if err != nil {
			return
		}
		if wanted, ok := filter.Evaluate(expr.Input{Body: body}); wanted && !ok {
			t.Errorf("%q fails on %q, and yet wants it", text, body)
		}
	})
}

// 100, 100.0 and 1e2 in a body must act alike, and as they do in Go.
func FuzzNumbers(f *testing.F) {
	f.Add(int16(100), int16(-7), uint8(5))
	filter, err := Compile(`body.a + body.b == body.sum && body.a * body.b == body.product && body.product / body.b == body.a && body.a % body.b == body.rest`)
	if err != nil {
		f.Fatal(err)
	}
	spellings := []string{"%d", "%d.0", "%de0"}
	f.Fuzz(func(t *testing.T, x, y int16, choice uint8) {
		a, b := int(x), int(y)
		if b == 0 {
			return
		}
		format := `{"a":` + spellings[choice%3] + `,"b":` + spellings[choice/3%3] + `,"product":` + spellings[choice/9%3] + `,"sum":%d,"rest":%d}`
		body := fmt.Appendf(nil, format, a, b, a*b, a+b, a%b)
		if wanted, ok := filter.Evaluate(expr.Input{Body: body}); !wanted || !ok {
			t.Errorf("%s gives %v, %v", body, wanted, ok)
		}
	})
}
