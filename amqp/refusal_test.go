package amqp

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/assert"
)

func TestRemediesNameTheVirtualHost(t *testing.T) {
	for vhost, word := range map[string]string{"/": "/", "shop": "shop", "a b": "'a b'", "$it's": `'$it'\''s'`} {
		c := &connection{Connection: &amqp091.Connection{Config: amqp091.Config{Vhost: vhost}}}
		assert.Contains(t, "a queue's remedy", c.explain(queueNamed("billing"), needsRead, errNoAnswer).Error(), `"rabbitmq-queues quorum_status --vhost `+word+` billing"`)
		assert.Contains(t, "a stream's remedy", c.silentStream("a*", errNoAnswer).Error(), `"rabbitmq-streams stream_status --vhost `+word+` 'a*'"`)
	}
}
