package outbound

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// survive runs a part of a delivery's handling, and reports whether it panicked. Without
// this, the message would come back and crash each replica in turn.
func (s *subscription) survive(d *delivery, part func()) (crashed bool) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		crashed = true
		what := fmt.Sprintf("a value of type %T", value) // which may hold a part of the payload
		if err, ok := value.(runtime.Error); ok {
			what = err.Error()
		}
		s.parts.Log.Error("a bug in the gateway; please report it", "id", d.ID, "panic", what, "stack", string(debug.Stack()))
	}()
	part()
	return false
}
