package retained

import (
	"strings"
	"testing"

	"github.com/hopgate/hopgate/internal/broker/topology"
)

func FuzzResume(f *testing.F) {
	f.Add("orders:3-10,a%3Ab%2C+c:0-1", "a:b, c")
	f.Add("orders:9-2", "other")
	f.Fuzz(func(t *testing.T, text, exchange string) {
		sources := func() []source {
			return []source{{Retention: &topology.Retention{Exchange: "orders"}}, {Retention: &topology.Retention{Exchange: exchange}}}
		}
		first, second := sources(), sources()
		if resume(first, text) != nil {
			return
		}
		written := resumeText(first)
		if strings.ContainsAny(written, " \t\n'\"\\$`&|;<>()*?") {
			t.Errorf("a shell needs quotes for %q", written)
		}
		if written != "" && resume(second, written) != nil {
			t.Errorf("%q cannot be read back", written)
		}
		for i, s := range first {
			if s.next < 0 || s.end < s.next || s.next < s.end && (second[i].next != s.next || second[i].end != s.end) {
				t.Errorf("%q gives %d-%d, which is read back as %d-%d", text, s.next, s.end, second[i].next, second[i].end)
			}
		}
	})
}
