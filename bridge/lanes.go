package bridge

import (
	"slices"
	"sync"
)

// lanes lets one holder of a key go at a time, in the order of joining. It keeps
// nothing for a key that nobody holds. The zero value is ready for use.
type lanes struct {
	mu    sync.Mutex
	lines map[string][]*turn
}

// turn is a place in a key's line.
type turn struct {
	lanes *lanes
	key   string
	first chan struct{} // closed when all who joined earlier have left
}

func (l *lanes) join(key string) *turn {
	t := &turn{lanes: l, key: key, first: make(chan struct{})}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lines == nil {
		l.lines = map[string][]*turn{}
	}
	if l.lines[key] = append(l.lines[key], t); len(l.lines[key]) == 1 {
		close(t.first)
	}
	return t
}

// wait reports false if cancel is closed before the turn has come.
func (t *turn) wait(cancel <-chan struct{}) bool {
	select {
	case <-t.first:
		return true
	case <-cancel:
		return false
	}
}

// leave gives up the place, whether or not its turn has come.
func (t *turn) leave() {
	l := t.lanes
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.lines[t.key], t)
	line := slices.Delete(l.lines[t.key], i, i+1)
	if len(line) == 0 {
		delete(l.lines, t.key)
		return
	}
	if l.lines[t.key] = line; i == 0 {
		close(line[0].first)
	}
}
