package fleet

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hopgate/hopgate/test/assert"
)

func TestPausesThatNeverComeAreLoggedWithAReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		m := New(Parts{Service: "shop", Log: slog.New(slog.NewJSONHandler(&log, nil))})
		m.AwaitPauses(t.Context(), func() bool { return true }, func() {})
		assert.Contains(t, "the log", log.String(), `"reason":"stream \"hopgate.shop.pauses\" has not answered in 10s`)
	})
}
