package outbox

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"time"

	"github.com/hopgate/hopgate/internal/wire"
)

// The file's format. Each of the two buckets holds a bucket for each message's
// name, in which a key is a sequence number in eight bytes, big-endian. A record
// is [metadata] as one line of JSON, the body, and the CRC-32C of both, big-endian.
const format = "hopgate outbox 1"

// Shelf names the bucket that a message is in.
type Shelf string

// The shelves.
const (
	Waiting Shelf = "waiting" // to be published, in order
	Parked  Shelf = "parked"  // refused by the broker, and set aside so that it blocks no others
)

type metadata struct {
	Exchange      string       `json:"exchange"`
	RoutingKey    string       `json:"routing_key"`
	ID            string       `json:"id"`
	Type          string       `json:"type"`
	AppID         string       `json:"app_id"`
	CorrelationID string       `json:"correlation_id,omitempty"`
	ContentType   string       `json:"content_type"`
	Timestamp     time.Time    `json:"timestamp"`
	Headers       wire.Headers `json:"headers"` // the gateway's events have only string headers, which JSON preserves

	Priority   uint8         `json:"priority,omitempty"`
	Expiration time.Duration `json:"expiration,omitempty"`
	Transient  bool          `json:"transient,omitempty"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func encode(m *wire.Message) ([]byte, error) {
	line, err := json.Marshal(metadata{m.Exchange, m.RoutingKey, m.ID, m.Type, m.AppID, m.CorrelationID, m.ContentType, m.Timestamp, m.Headers, m.Priority, m.Expiration, m.Transient})
	record := append(append(append(make([]byte, 0, len(line)+1+len(m.Body)+crc32.Size), line...), '\n'), m.Body...)
	return binary.BigEndian.AppendUint32(record, crc32.Checksum(record, castagnoli)), err
}

var errChecksum = errors.New("the file is damaged: a message fails its checksum")

func verify(record []byte) (content []byte, err error) {
	end := len(record) - crc32.Size
	if end < 0 || crc32.Checksum(record[:end], castagnoli) != binary.BigEndian.Uint32(record[end:]) {
		return nil, errChecksum
	}
	return record[:end], nil
}

// decode returns a message whose body shares the record's memory.
func decode(record []byte) (*wire.Message, error) {
	content, err := verify(record)
	if err != nil {
		return nil, err
	}
	line, body, _ := bytes.Cut(content, []byte("\n"))
	var meta metadata
	err = json.Unmarshal(line, &meta)
	return &wire.Message{
		Exchange: meta.Exchange, RoutingKey: meta.RoutingKey, ID: meta.ID, Type: meta.Type, AppID: meta.AppID, CorrelationID: meta.CorrelationID,
		ContentType: meta.ContentType, Timestamp: meta.Timestamp, Headers: meta.Headers, Body: body,
		Priority: meta.Priority, Expiration: meta.Expiration, Transient: meta.Transient,
	}, err
}
