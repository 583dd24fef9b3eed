package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/broker/topology"
	"github.com/hopgate/hopgate/internal/wire"
)

// walk is one read through the letters that the queue holds at its start.
//
// A quorum queue counts each time that it takes a message back, and deletes the message at a
// limit which any policy may lower. So a letter that is to stay is not handed back but renewed:
// a copy is confirmed at the back of the queue, and the original is then removed.
type walk struct {
	Queue
	selection Selection
	// tier names the retry tier to read in place of the dead letters. Its messages are simply handed
	// back: a copy would start its wait anew, and a delivery limit only ends the wait early.
	tier string
	// take deals with a page's selected letters, and returns those that are to leave the queue. It may be nil.
	take func([]entry) ([]entry, error)
	// pace is the most letters that take should get at once.
	pace int
	// takesAll says that take cannot fail and leaves no letter, so that none needs renewing.
	takesAll bool

	id      string // marks the copies
	browser broker.Browser
	wanted  int  // letters that may still be selected
	renewed bool // some letters have moved to the back
	largest int  // body of the last page
}

type entry struct {
	Letter
	*broker.Delivery
}

// page is the selected letters from one read of the queue.
type page struct {
	entries                 []entry
	total, scanned, undated int
}

const (
	firstPageSize = 8
	maxPageSize   = 1000
	maxPageBytes  = 4 << 20
	// A walk that has what it came for renews the rest too, if it is within these limits, so that the letters keep their order.
	maxRest      = 5000
	maxRestBytes = 32 << 20
)

// pages yields each page once it has been dealt with, so that a caller who is slow, or is
// killed, has no dead letter in hand. It ends after the first page with an error.
func (w walk) pages(ctx context.Context) iter.Seq2[page, error] {
	return func(yield func(page, error) bool) {
		if err := w.open(); err != nil {
			yield(page{}, err)
			return
		}
		defer w.browser.Close()
		p := page{total: w.browser.Len()}
		w.wanted = cmp.Or(w.selection.Limit, p.total)
		pace := cmp.Or(w.pace, maxPageSize)
		for size, done := min(firstPageSize, pace), false; !done && w.goesOn(p.total-p.scanned); {
			if w.selection.takesAny() && w.selection.Until.IsZero() && w.wanted > 0 {
				size = min(size, w.wanted)
			}
			deliveries, err := w.browser.Next(ctx, min(size, p.total-p.scanned))
			done = len(deliveries) == 0 || slices.ContainsFunc(deliveries, w.isPastTheEnd)
			w.scan(deliveries, &p)
			if err == nil {
				err = cmp.Or(w.settle(ctx, deliveries, p.entries), ctx.Err())
			}
			more := yield(p, err)
			if !more || err != nil {
				return
			}
			size = max(1, min(2*size, maxPageSize, maxPageBytes/w.largest, pace*size/max(len(p.entries), 1)))
		}
	}
}

// scan puts the selected ones of a read's letters on the page.
func (w *walk) scan(deliveries []broker.Delivery, p *page) {
	p.entries, w.largest = nil, 1
	describe := describe
	if w.tier != "" {
		describe = describeRetry
	}
	for i := range deliveries {
		d := &deliveries[i]
		w.largest = max(w.largest, len(d.Body))
		if w.isOwnCopy(*d) {
			continue
		}
		p.scanned++
		switch letter := describe(&d.Message, w.Subscription.Topology.Queue); {
		case w.wanted == 0:
		case w.selection.matches(letter):
			p.entries = append(p.entries, entry{letter, d})
			w.wanted--
		case w.selection.isUndated(letter):
			p.undated++
		}
	}
}

// goesOn reads a tier to its end. Handing back only a part can reorder it, and a retry would then wait behind later ones.
func (w *walk) goesOn(unread int) bool {
	return unread > 0 && (w.wanted > 0 || w.tier != "" || w.renewed && unread <= min(maxRest, maxRestBytes/w.largest))
}

// open makes sure that letters can be renewed, before the first is touched.
func (w *walk) open() (err error) {
	dead := w.Subscription.Topology.DeadLetters()
	w.id = wire.NewID()
	if w.browser, err = w.Broker.Browse(cmp.Or(w.tier, dead.Name)); err != nil {
		return err
	}
	if w.tier != "" || dead.Type != topology.Quorum || w.takesAll || w.browser.Len() == 0 {
		return nil
	}
	if err := w.browser.CheckWritable(dead.Exchange); err != nil {
		w.browser.Close()
		return fmt.Errorf("no dead letter was read, because they could not be put back safely: %w", err)
	}
	return nil
}

func (w *walk) isOwnCopy(d broker.Delivery) bool { return d.Headers.Get(wire.HeaderRenewedBy) == w.id }

// jumpsAhead reports whether RabbitMQ 4 delivers a message before older ones.
func jumpsAhead(d broker.Delivery) bool { return d.Priority > 4 }

// isPastTheEnd can be true only if another reader holds some of the letters.
func (w *walk) isPastTheEnd(d broker.Delivery) bool { return w.isOwnCopy(d) && !jumpsAhead(d) }

// settle lets take have the selected letters of a page, and renews the others.
func (w *walk) settle(ctx context.Context, deliveries []broker.Delivery, selected []entry) error {
	var taken []entry
	var takeErr error
	if w.take != nil && len(selected) > 0 {
		taken, takeErr = w.take(selected)
	}
	var leaving []uint64
	for _, e := range taken {
		leaving = append(leaving, e.Tag)
	}
	if w.tier != "" {
		return cmp.Or(takeErr, w.browser.Remove(leaving))
	}
	isQuorum := w.Subscription.Topology.Type == topology.Quorum
	staying := slices.DeleteFunc(slices.Clone(deliveries), func(d broker.Delivery) bool {
		return slices.Contains(leaving, d.Tag) || !isQuorum && d.TimesReturned() == 0 || w.isOwnCopy(d) && jumpsAhead(d)
	})
	renewed, renewErr := w.renew(ctx, staying)
	w.renewed = w.renewed || len(renewed) > 0
	return cmp.Or(takeErr, renewErr, w.browser.Remove(append(leaving, renewed...)))
}

// roomTime is how long a full queue gets to notice the room that the page in hand has made.
const roomTime = 3 * time.Second

// renew returns the tags of the letters whose copies the broker has confirmed. If the queue
// is full, a letter may be handed back once. One that has been is tried again for roomTime.
func (w *walk) renew(ctx context.Context, letters []broker.Delivery) (renewed []uint64, failure error) {
	dead := w.Subscription.Topology.DeadLetters()
	for deadline := time.Now().Add(roomTime); len(letters) > 0; {
		copies := make([]*wire.Message, len(letters))
		for i, d := range letters {
			copies[i] = d.RenewedCopy(dead.Exchange, w.id)
		}
		var atRisk []broker.Delivery
		for i, err := range w.Broker.Publish(context.WithoutCancel(ctx), copies...) {
			switch {
			case err == nil:
				renewed, deadline = append(renewed, letters[i].Tag), time.Now().Add(roomTime)
			case !errors.Is(err, broker.ErrRejected):
				failure = fmt.Errorf(`stopped, because what is read cannot be put back into %s, and a delivery limit could delete it (%w); run "gateway topology apply" before you look again`, dead.Name, err)
				if errors.Is(err, broker.ErrUnconfirmed) {
					failure = errUnconfirmed
				}
			case letters[i].TimesReturned() > 0:
				atRisk = append(atRisk, letters[i])
			}
		}
		letters = atRisk
		if len(letters) > 0 {
			if time.Now().After(deadline) {
				return renewed, fmt.Errorf("stopped, because %s is too full to take back what is read, and a delivery limit could delete that; before you look again, raise its length limit, or replay or purge all of it", dead.Name)
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	return renewed, failure
}
