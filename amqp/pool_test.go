package amqp

import (
	"errors"
	"testing"

	"github.com/hopgate/hopgate/internal/broker"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
)

// With confirm: false, nothing else bounds what waits for a slow broker.
func TestUnconfirmedBytesAreBounded(t *testing.T) {
	p := &pool{broker: &Broker{config: &model.Broker{Channels: 1}}, channels: map[channelKey][]*channel{}}
	p.largestTaken.Store(maxBytesInFlight)
	c := newChannel(channelKey{})
	p.channels[c.channelKey] = []*channel{c}
	batch := []*wire.Message{{Body: make([]byte, maxBytesInFlight/16)}}
	for i := range 17 {
		if _, err := p.acquire(c.channelKey, batch); errors.Is(err, broker.ErrOverloaded) != (i == 16) {
			t.Fatalf("message %d: %v", i, err)
		}
	}
	if _, err := p.acquire(c.channelKey, []*wire.Message{{Body: make([]byte, 64<<10)}}); err != nil {
		t.Errorf("a small message meanwhile: %v", err)
	}
	p.release(c, batch, false)
	if _, err := p.acquire(c.channelKey, batch); err != nil {
		t.Errorf("after a confirm: %v", err)
	}
}
