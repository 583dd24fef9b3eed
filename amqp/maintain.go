package amqp

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hopgate/hopgate/internal/backoff"
	"github.com/hopgate/hopgate/internal/broker/topology"
)

// maintain keeps the exchanges in place, and runs each keeper, until the session ends.
func (s *session) maintain() {
	var keeping sync.WaitGroup
	defer keeping.Wait()
	u, running := s.broker.upkeep, map[*keeper]context.CancelFunc{}
	s.repeat(s.ctx, u.wake, func() (ok bool) {
		ok = s.checkExchanges()
		_, keepers := u.snapshot()
		wanted := map[*keeper]bool{}
		for _, k := range keepers {
			wanted[k] = true
			if running[k] == nil {
				var ctx context.Context
				ctx, running[k] = context.WithCancel(s.ctx)
				keeping.Go(func() { s.repeat(ctx, k.wake, func() bool { return s.keep(k) }) })
			}
		}
		for k, stop := range running {
			if !wanted[k] {
				stop()
				delete(running, k)
			}
		}
		s.trim()
		return ok
	})
}

var repairBackoff = backoff.Doubling{First: 200 * time.Millisecond, Max: 3 * time.Second}

// repeat runs a check until ctx ends: soon after one that has failed, when it is woken, and
// every three heartbeats, because the broker does not announce that a binding has been removed.
func (s *session) repeat(ctx context.Context, wake chan struct{}, check func() (ok bool)) {
	for failures := 0; ctx.Err() == nil; {
		select {
		case <-wake: // this check serves it
		default:
		}
		due := time.After(3 * s.broker.config.Heartbeat)
		ok := check()
		if ok {
			failures = 0
		} else {
			due = time.After(repairBackoff.Delay(failures))
			failures++
		}
		_ = backoff.Sleep(ctx, 20*time.Millisecond) // however often it is woken
		select {
		case <-wake:
		case <-due:
		case <-ctx.Done():
		}
	}
}

// checkExchanges declares or verifies the messages' exchanges, and reports whether all are in place.
func (s *session) checkExchanges() (ok bool) {
	u := s.broker.upkeep
	u.mu.Lock()
	exchanges, doubts := u.plan.Exchanges, u.doubts
	u.mu.Unlock()

	verdicts := map[string]error{}
	var lost []string // in place before, and now found missing
	err := s.check(func(d *declarer) error {
		d.onMissing = func(o object) {
			wasInPlace := u.noteMissingExchange(o.name)
			if wasInPlace {
				lost = append(lost, o.name)
			}
		}
		return d.exchanges(exchanges, verdicts)
	})
	if err != nil && s.ctx.Err() == nil {
		u.log.Warn("cannot check the exchanges; trying again", "error", err)
	}
	return u.recordExchanges(exchanges, doubts, verdicts, lost) && err == nil
}

// recordExchanges stores the verdicts on the checked exchanges, unless they have been doubted
// or edited meanwhile. It reports whether all are in place.
func (u *upkeep) recordExchanges(checked []topology.Exchange, doubts int, verdicts map[string]error, lost []string) (ok bool) {
	for _, name := range lost {
		if verdict, reached := verdicts[name]; reached && verdict == nil {
			u.repaired(fmt.Sprintf("exchange %q was missing", name))
		}
	}
	ok = true
	u.change(func() {
		for name, verdict := range verdicts {
			ok = ok && verdict == nil
			if verdict != nil && fmt.Sprint(u.exchanges[name]) != verdict.Error() {
				u.log.Error("an exchange is not in place; trying again", "error", verdict)
			}
			if u.doubts == doubts && slices.ContainsFunc(u.plan.Exchanges, func(e topology.Exchange) bool { return e.Name == name && slices.ContainsFunc(checked, e.Equal) }) {
				u.setVerdict(name, verdict)
			}
		}
		for _, k := range u.keepers {
			if !k.bound && slices.ContainsFunc(lost, k.isBoundTo) {
				backoff.Wake(k.wake)
			}
		}
	})
	return ok
}

// setVerdict needs the lock.
func (u *upkeep) setVerdict(exchange string, verdict error) {
	if verdict == nil && u.exchanges[exchange] != nil { // it may be a new one, without the old one's bindings
		u.doubtBindings(exchange)
	}
	u.exchanges[exchange] = verdict
}

// exchanges fills in a verdict for each, until a call gives none.
func (d *declarer) exchanges(exchanges []topology.Exchange, verdicts map[string]error) error {
	for _, exchange := range exchanges {
		err := d.exchange(exchange)
		if isInconclusive(err) {
			return err
		}
		verdicts[exchange.Name] = err
	}
	return nil
}

// noteMissingExchange holds back the messages of the subscriptions that have lost their bindings with it.
func (u *upkeep) noteMissingExchange(name string) (wasInPlace bool) {
	u.change(func() {
		verdict, checked := u.exchanges[name]
		if isNotFound(verdict) {
			return // they were doubted then, and each new check of theirs would bring us here again
		}
		if !checked {
			verdict, checked = u.doubted[name]
		}
		wasInPlace = checked && verdict == nil
		u.doubtBindings(name)
	})
	return wasInPlace
}

// doubtBindings needs the lock.
func (u *upkeep) doubtBindings(exchange string) {
	for _, k := range u.keepers {
		if k.bound && k.isBoundTo(exchange) {
			k.doubt()
		}
	}
}
