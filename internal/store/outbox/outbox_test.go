package outbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

// Users' files are like this one, and must open in every later version.
func TestFormatOneStaysReadable(t *testing.T) {
	record := []byte(`{"exchange":"e","routing_key":"k","id":"i","type":"t","app_id":"a","correlation_id":"c",` +
		`"content_type":"x/y","timestamp":"2026-01-02T03:04:05Z","headers":{"h":"v"}}` + "\nbo\ndy")
	record = binary.BigEndian.AppendUint32(record, crc32.Checksum(record, crc32.MakeTable(crc32.Castagnoli)))
	path := filepath.Join(t.TempDir(), "outbox.db")
	db, err := bbolt.Open(path, 0o600, nil)
	assert.NoError(t, err)
	assert.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		meta, _ := tx.CreateBucket([]byte("meta"))
		err := meta.Put([]byte("format"), []byte("hopgate outbox 1"))
		for _, name := range []string{"waiting", "parked"} {
			shelf, _ := tx.CreateBucket([]byte(name))
			line, _ := shelf.CreateBucket([]byte("order"))
			err = errors.Join(err, line.SetSequence(1), line.Put([]byte{7: 1}, record))
		}
		return err
	}))
	assert.NoError(t, db.Close())

	box, err := Open(path, 1<<20)
	assert.NoError(t, err)
	defer box.Close()
	want := &wire.Message{
		Exchange: "e", RoutingKey: "k", ID: "i", Type: "t", AppID: "a", CorrelationID: "c", ContentType: "x/y",
		Timestamp: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Headers: wire.Headers{"h": "v"}, Body: []byte("bo\ndy"),
	}
	for _, shelf := range []Shelf{Waiting, Parked} {
		entries, err := box.Peek(shelf, "order", 0, 10)
		if err != nil || len(entries) != 1 || !reflect.DeepEqual(entries[0].Message, want) {
			t.Errorf("%s: got %v, %v", shelf, entries, err)
		}
	}
	if written, _ := encode(want); !bytes.Equal(written, record) {
		t.Errorf("this version writes %q", written)
	}
}

func TestDamagedMessageIsReportedAndKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "outbox.db")
	box, err := Open(path, 1<<20)
	assert.NoError(t, err)
	assert.NoError(t, errors.Join(box.Append(Waiting, "order", []*wire.Message{{Body: []byte("the body")}}), box.Close()))
	content, err := os.ReadFile(path)
	assert.NoError(t, err)
	damaged := bytes.ReplaceAll(content, []byte("the body"), []byte("the bodY"))
	assert.NoError(t, os.WriteFile(path, damaged, 0o600))

	_, err = Open(path, 1<<20)
	if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "damaged") || !bytes.Equal(after, damaged) {
		t.Errorf("got %v, and the file is unchanged: %t", err, bytes.Equal(after, damaged))
	}
}

func TestRoomComesBack(t *testing.T) {
	box, err := Open(filepath.Join(t.TempDir(), "outbox.db"), 2000)
	assert.NoError(t, err)
	defer box.Close()
	large := []*wire.Message{{Body: make([]byte, 1200)}}
	for range 3 {
		assert.NoError(t, box.Append(Waiting, "order", large))
		if err := box.Append(Waiting, "order", large); !errors.Is(err, ErrFull) {
			t.Fatalf("got %v, want it to be full", err)
		}
		entries, err := box.Peek(Waiting, "order", 0, 10)
		assert.NoError(t, errors.Join(err, box.Settle(Waiting, "order", nil, entries)))
		entries, err = box.Peek(Parked, "order", 0, 10)
		assert.NoError(t, errors.Join(err, box.Settle(Parked, "order", entries, nil)))
	}
}
