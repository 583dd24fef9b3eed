package deadline

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestATimeoutIsNeverLateAndAtMostAHundredthEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, contexts := Root(), map[context.Context]bool{}
		for range 1000 {
			outer, cancel := WithTimeout(root, 15*time.Second)
			cancel() // which must not end it for the others
			inner, _ := WithTimeout(outer, 5*time.Second)
			for timeout, ctx := range map[time.Duration]context.Context{15 * time.Second: outer, 5 * time.Second: inner} {
				at, _ := ctx.Deadline()
				if left := time.Until(at); ctx.Err() != nil || left > timeout || left < timeout*99/100 {
					t.Fatalf("a timeout of %s has %s left, and the error %v", timeout, left, ctx.Err())
				}
				contexts[ctx] = true
			}
			time.Sleep(3 * time.Millisecond)
		}
		if len(contexts) > 20+60 {
			t.Errorf("3 s of callers took %d contexts", len(contexts))
		}
		time.Sleep(15 * time.Second)
		for ctx := range contexts {
			if ctx.Err() == nil {
				t.Fatal("a context has outlived its timeout")
			}
		}
	})
}

func TestATimeoutEndsWithItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		short, _ := WithTimeout(Root(), time.Second)
		own, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		for _, parent := range []context.Context{short, own} {
			ctx, cancel := WithTimeout(parent, time.Hour)
			<-ctx.Done()
			cancel()
		}
		if took := time.Since(began); took != time.Second {
			t.Errorf("they ended after %s", took)
		}
	})
}
