package filter

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/hopgate/hopgate/internal/expr"
)

func TestCompileErrors(t *testing.T) {
	for expression, want := range map[string]string{
		`body.amount > > 1`:       "not valid CEL at column 15",
		`true && amount > 1`:      "column 9: undeclared reference to 'amount'",
		`message > 1`:             "no matching overload",
		`message.matches("(")`:    "not valid CEL",
		`routing_key`:             "must give true or false, but gives a string",
		`header["X-Tier"] == "a"`: "lower case",
		`"X-Tier" in header`:      "lower case",
	} {
		if _, err := Compile(expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", expression, err, want)
		}
	}
}

func list(items int) string { return "[" + strings.Repeat("1,", items-1) + "1]" }

func TestEvaluate(t *testing.T) {
	const wanted, refused, unknown = "wanted", "refused", "cannot be told"
	for _, c := range []struct{ expression, body, want string }{
		{`message == "order" && routing_key == "order.eu" && header["x-tier"] == "Gold"`, `{}`, wanted},
		{`"x-absent" in header`, `{}`, refused},
		{`header["x-absent"] == "a"`, `{}`, unknown},

		// A double cannot tell these neighbours apart.
		{`body.id == 9007199254740993`, `{"id": 9007199254740993}`, wanted},
		{`body.id == 9007199254740993`, `{"id": 9007199254740992}`, refused},
		{`body.a[0].id < 9223372036854775807`, `{"a": [{"id": 9223372036854775806}]}`, wanted},

		{`body.n > 100`, `{"n": 100.5}`, wanted},
		{`body.n > 100.5`, `{"n": 100}`, refused},
		{`body.n == 100`, `{"n": 100.0}`, wanted},
		{`body.n > 100`, `{"n": 18446744073709551616}`, wanted},
		{`body.n > 100`, `{"n": "101"}`, unknown},

		{`body.id == 9999999999999999999u`, `{"id": 9999999999999999999}`, wanted},
		{`body.a[0].id == 9999999999999999999u`, `{"a": [{"id": 9999999999999999998}]}`, refused},
		{`body.id + 1 == 9007199254740994 && body.id % 10 == 3`, `{"id": 9007199254740993}`, wanted},
		{`body.id % 10 == 9`, `{"id": 9999999999999999999}`, wanted},
		{`body.price * 1.2 > 100.0`, `{"price": 99.5}`, wanted},
		{`body.price * 2 > 198 && body.price / 2 > 49.5`, `{"price": 99.5}`, wanted},
		{`body.a * body.a > 1e35`, `{"a": 1000000000000000000}`, wanted},
		{`body.a / body.b > 1`, `{"a": 7, "b": 0}`, unknown},
		{`body.a / body.b == 1234567890123456789`, `{"a": 1234567890123456788, "b": 1}`, refused},
		{`body.a / body.b % 2 == 1`, `{"a": 6, "b": 2}`, wanted},
		{`body.n / 0 > 1`, `{"n": 1}`, unknown},
		{`body.n * 2 > 1`, `{"n": "1"}`, unknown},
		{`body.a + body.b == "xy" && body.l + [2] == [1, 2]`, `{"a": "x", "b": "y", "l": [1]}`, wanted},
		{`timestamp(body.at) + duration("1h") > timestamp("2026-01-01T00:30:00Z")`, `{"at": "2026-01-01T00:00:00Z"}`, wanted},

		{`has(body.n) && body.n > 100`, `{"n": 101}`, wanted},
		{`has(body.n) && body.n > 100`, `{}`, refused},
		{`body.n > 100`, `{}`, unknown},
		{`body.n`, `{"n": 1}`, unknown},

		{`body == null`, `<order/>`, wanted},
		{`body == null`, ``, wanted},
		{`message == "order"`, `<order/>`, wanted},
		{`body.n > 100`, `<order/>`, unknown},

		{`body.all(a, a > 0)`, list(50_000), wanted},
		{`body.all(a, body.all(b, a == b))`, list(10), wanted},
		{`body.all(a, body.all(b, a == b))`, list(1_000), unknown},
	} {
		f, err := Compile(c.expression)
		if err != nil {
			t.Fatalf("%s: %v", c.expression, err)
		}
		isWanted, ok := f.Evaluate(expr.Input{Message: "order", RoutingKey: "order.eu", Header: http.Header{"X-Tier": {"Gold"}}, Body: []byte(c.body)})
		if isWanted != (c.want == wanted) || ok != (c.want != unknown) {
			t.Errorf("%s on %.50s: got %t, %t, want %s", c.expression, c.body, isWanted, ok, c.want)
		}
	}
}

func TestHowANumberIsWrittenDoesNotMatter(t *testing.T) {
	for _, text := range []string{
		`body.a * 1.2 > 119.9`, `1.5 + body.a == 101.5`, `body.a - 1 == 99`, `body.a % 7 == 2`, `body.a % body.b == 4`, `body.a * body.b == 800`,
		`body.a / body.b == 12.5`, `body.a / 8.0 == 12.5`, `body.a / 8 == 12`, `-body.a < 0`, `body.a in [100]`, `int(body.a) == 100`, `string(body.a) == "100"`,
	} {
		f, err := Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, body := range []string{`{"a": 100, "b": 8}`, `{"a": 100.0, "b": 8}`, `{"a": 100, "b": 8.00}`, `{"a": 1e2, "b": 0.8e1}`} {
			if wanted, ok := f.Evaluate(expr.Input{Body: []byte(body)}); !wanted || !ok {
				t.Errorf("%s on %s: got %t, %t", text, body, wanted, ok)
			}
		}
	}
}

func TestALostKeyDropsOnlyWhatAnyKeyWould(t *testing.T) {
	for text, want := range map[string]bool{
		`routing_key == "a"`: true, `routing_key != "a"`: true, `routing_key.startsWith("a") && body.n == 1`: true, `routing_key in ["a", "b"]`: true,
		`routing_key.matches("^a")`: true, `routing_key == "a" && body.n == 2`: false, `body.n == 2`: false,
	} {
		f, err := Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		if wanted, ok := f.Evaluate(expr.Input{KeyIsLost: true, Body: []byte(`{"n": 1}`)}); !ok || wanted != want {
			t.Errorf("%s: got %t, %t", text, wanted, ok)
		}
	}
}

func TestOneFiltersBodiesTakeTurnsAndAnothersPass(t *testing.T) {
	busy, _ := Compile(`size(body) > 0`)
	other, _ := Compile(`size(body) > 0`)
	synctest.Test(t, func(t *testing.T) {
		end := busy.awaitTurn(2 * maxParsing)
		var done atomic.Bool
		go func() {
			wanted, _ := busy.Evaluate(expr.Input{Body: []byte(list(1000))})
			done.Store(wanted)
		}()
		if wanted, _ := other.Evaluate(expr.Input{Body: []byte(list(100_000))}); !wanted {
			t.Error("another filter has failed")
		}
		synctest.Wait()
		if done.Load() {
			t.Error("a body was parsed beside one over the limit")
		}
		end()
		synctest.Wait()
		if !done.Load() || len(largeTurns) > 0 {
			t.Error("a turn has not ended")
		}
	})
}
