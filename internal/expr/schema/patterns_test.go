package schema

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
)

func TestPatternsAreThoseOfECMA262(t *testing.T) {
	for pattern, c := range map[string]struct{ fits, breaks string }{
		`^(?!tmp-)[a-z-]+$`:        {"order-x", "tmp-x"},
		`^(?=.*\d)\w+$`:            {"a1", "a1\n"},
		`(?<!-)\b\d+$`:             {"x 12", "-12"},
		`^(["']).*\1$`:             {`'a'`, `'a"`},
		`^\u00e9$`:                 {"é", "e"},
		`^(?!x)\p{L}\u{1F600}$`:    {"é😀", "1😀"},
		`^(?!x)\d$`:                {"7", "٧"},
		`^(?!x)[a-z\_]+$`:          {"a_b", "a-b"},
		`^(?<year>\d{4})\k<year>$`: {"20262026", "20262027"},
	} {
		schema := fmt.Sprintf(`{"pattern": %q}`, pattern)
		if got := refusal(t, schema, strconv.Quote(c.fits)); got != nil {
			t.Errorf("%s refuses %q: %v", pattern, c.fits, got)
		}
		if refusal(t, schema, strconv.Quote(c.breaks)) == nil {
			t.Errorf("%s takes %q", pattern, c.breaks)
		}
	}
	for _, pattern := range []string{`(?!a`, `(?!a)` + strings.Repeat("b", maxPatternSize)} {
		if _, err := compile(fmt.Sprintf(`{"pattern": %q}`, pattern)); err == nil {
			t.Errorf("%.20s compiles", pattern)
		}
	}
}

const explosive = `"^(?!x)(a+)+$"`

var explosion = `"` + strings.Repeat("a", 60) + `!"`

func TestBacktrackingIsCutOff(t *testing.T) {
	short := `"` + strings.Repeat("a", 14) + `!",`
	for schema, body := range map[string]string{
		`{"pattern": ` + explosive + `}`:                     explosion,
		`{"not": {"pattern": ` + explosive + `}}`:            explosion,
		`{"patternProperties": {` + explosive + `: true}}`:   `{` + explosion + `: 1}`,
		`{"items": {"not": {"pattern": ` + explosive + `}}}`: "[" + strings.Repeat(short, 20_000) + `""]`,
	} {
		got := refusal(t, schema, body)
		if got == nil || !strings.Contains(got.Detail, "over 250ms") {
			t.Errorf("%s: got %v, want the limit named", schema, got)
		}
	}
}

func TestALinearPatternHasNoTimeLimit(t *testing.T) {
	assert.Equal(t, "refusal", refusal(t, `{"not": {"pattern": "^(a+)+$"}}`, explosion), nil)
}

func TestASlowBodyKeepsNoOtherWaiting(t *testing.T) {
	schema, err := compile(`{"pattern": ` + explosive + `}`)
	assert.NoError(t, err)
	turn := <-schema.slow // as another slow body would
	slowEnded := make(chan error, cap(schema.idle)+1)
	for range cap(slowEnded) {
		go func() { slowEnded <- schema.Validate([]byte(explosion)) }()
	}
	for range 100 {
		assert.NoError(t, schema.Validate([]byte(`"aaa"`)))
	}
	assert.Equal(t, "slow bodies that have ended", len(slowEnded), 0)
	schema.slow <- turn
	for range cap(slowEnded) {
		assert.Contains(t, "refusal", fmt.Sprint(assert.Receive(t, "a refusal", slowEnded)), "over 250ms")
	}
}

func TestABodysOwnPatternsAreBounded(t *testing.T) {
	const schema = `{"format": "regex"}`
	assert.Equal(t, "a lookahead's refusal", refusal(t, schema, `"^(?!a)"`), nil)
	for _, pattern := range []string{`(?!a`, `(?!a)` + strings.Repeat("b", maxPatternSize)} {
		if refusal(t, schema, strconv.Quote(pattern)) == nil {
			t.Errorf("%.20s passes", pattern)
		}
	}
}

func TestALongPatternIsRefusedInFewWords(t *testing.T) {
	pattern := "(?!a)" + strings.Repeat("b", maxPatternSize-4)
	for _, schema := range []string{`{"properties": {"a": {"pattern": %q}}}`, `{"patternProperties": {%q: true}}`} {
		_, err := compile(fmt.Sprintf(schema, pattern))
		assert.Equal(t, "error", fmt.Sprint(err), `a pattern that needs backtracking may have at most 4 KiB; shorten the one that begins "`+pattern[:40]+`"`)
	}
}
