package httpapi

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/deadletter"
	"github.com/hopgate/hopgate/internal/problem"
)

// listing counts all of the selected letters, and holds one page of them.
type listing struct {
	Total   int                 `json:"total"`
	Undated int                 `json:"undated,omitempty"`
	AsOf    time.Time           `json:"as_of"`
	Next    string              `json:"next,omitempty"`
	Groups  []*group            `json:"groups"`
	Letters []deadletter.Letter `json:"letters"`
}

type group struct {
	Cause  string    `json:"cause"`
	Code   string    `json:"code"`
	Count  int       `json:"count"`
	Latest time.Time `json:"latest,omitzero"`
}

// maxGroups bounds a listing, in case another program writes something unique into every code.
const maxGroups = 200

var cursor = regexp.MustCompile(`^([0-9a-f]{36})?$`)

func list(read deadletter.Lister) deadLetterHandler {
	return func(r *http.Request, queue deadletter.Queue) (any, error) {
		selection, err := selectionOf(r)
		if err != nil {
			return nil, err
		}
		query := r.URL.Query()
		page := page{size: selection.Limit, sorted: query.Get("order") == "newest", after: query.Get("after")}
		if !page.sorted && (page.after != "" || cmp.Or(query.Get("order"), "queue") != "queue") {
			return nil, problem.New(problem.InvalidQuery, "order must be queue or newest, and after needs order=newest")
		}
		if !cursor.MatchString(page.after) {
			return nil, problem.New(problem.InvalidQuery, "after must be the next of an earlier answer")
		}
		found := listing{AsOf: time.Now().UTC(), Groups: []*group{}}
		selection.Limit = 0
		found.Undated, err = read(queue, r.Context(), selection, func(letter deadletter.Letter) error {
			found.count(letter)
			page.add(letter)
			return nil
		})
		found.Letters, found.Next = page.finish()
		slices.SortStableFunc(found.Groups, func(a, b *group) int { return b.Count - a.Count })
		return found, err
	}
}

func (l *listing) count(letter deadletter.Letter) {
	l.Total++
	i := slices.IndexFunc(l.Groups, func(g *group) bool { return g.Cause == letter.Cause && g.Code == letter.Code })
	if i < 0 && len(l.Groups) == maxGroups {
		return
	}
	if i < 0 {
		i, l.Groups = len(l.Groups), append(l.Groups, &group{Cause: letter.Cause, Code: letter.Code})
	}
	l.Groups[i].Count++
	if letter.FailedAt.After(l.Groups[i].Latest) {
		l.Groups[i].Latest = letter.FailedAt
	}
}

// page keeps the first letters, in the queue's order or by their position. It holds at most twice its size.
type page struct {
	size    int
	sorted  bool
	after   string
	letters []placed
	hasMore bool
}

type placed struct {
	position string
	deadletter.Letter
}

func (p *page) add(letter deadletter.Letter) {
	if position := letter.Position(); position > p.after {
		p.letters = append(p.letters, placed{position, letter})
	}
	if len(p.letters) > 2*p.size {
		p.trim()
	}
}

func (p *page) trim() {
	if p.sorted {
		slices.SortFunc(p.letters, func(a, b placed) int { return cmp.Compare(a.position, b.position) })
	}
	p.hasMore = p.hasMore || len(p.letters) > p.size
	p.letters = p.letters[:min(len(p.letters), p.size)]
}

func (p *page) finish() (letters []deadletter.Letter, next string) {
	p.trim()
	letters = []deadletter.Letter{}
	for _, l := range p.letters {
		letters = append(letters, l.Letter)
		if p.sorted && p.hasMore {
			next = l.position
		}
	}
	return letters, next
}
