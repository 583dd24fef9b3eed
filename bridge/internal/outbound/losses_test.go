package outbound

import (
	"testing"
	"time"
)

func TestCountLosses(t *testing.T) {
	for name, c := range map[string]struct {
		before int64
		end    runEnd
		want   int64
	}{
		"a drop counts":                               {2, runEnd{dropped: true}, 3},
		"a loss with a reason does not":               {2, runEnd{}, 2},
		"drops with progress never break it":          {5, runEnd{dropped: true, progressed: true}, singlyAfter},
		"a calm run forgets the earlier ones":         {5, runEnd{lasted: forgetLossesAfter}, 0},
		"a drop after a calm run is the first":        {5, runEnd{lasted: forgetLossesAfter, dropped: true}, 1},
		"a long hold that cannot be moved is no calm": {5, runEnd{lasted: time.Hour, returns: 1}, brokenAfter},
		"other replicas could not move it either":     {0, runEnd{returns: brokenAfter}, brokenAfter},
	} {
		if got := countLosses(c.before, c.end); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
