package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/internal/broker/topology"
)

// retainedKind mirrors the template. Its exchange has its name.
const retainedKind = "order"

var retainedStream = topology.RetainedStream("gateway", retainedKind)

// readRetained notes in the ledger which messages the stream holds. A stream does not say
// where it ends, so it reads until nothing more comes.
func (w *world) readRetained(ch *amqp091.Channel) error {
	const prefetch, quiet = 1000, 3 * time.Second
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return err
	}
	entries, err := ch.Consume(retainedStream, "", false, false, false, false, amqp091.Table{"x-stream-offset": "first"})
	if err != nil {
		return err
	}
	keyring := w.routes.keyring()
	for {
		select {
		case <-time.After(quiet):
			return nil
		case entry, open := <-entries:
			if !open {
				return errors.New("the retained stream was not read to its end")
			}
			body, _ := keyring.Decrypt(entry.Body) // without a body, it counts as altered
			if !w.ledger.noteRetained(readBody(body, bodyOf).n) {
				w.ledger.stray(fmt.Sprintf("message %s in the retained stream", entry.CorrelationId))
			}
			if err := entry.Ack(false); err != nil {
				return err
			}
		}
	}
}
