// Package outbox keeps on disk the messages that the broker could not take, exactly as they
// would have been published.
package outbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/internal/store/boltfile"
	"github.com/hopgate/hopgate/internal/wire"
)

// Outbox is safe for any number of goroutines that append, and one that settles for each shelf and name.
type Outbox struct {
	file    *boltfile.File
	maxSize int64

	// settleMu keeps appends out of Settle's transaction. On a full disk an append would fail
	// that transaction, and with it the removal that frees space.
	settleMu sync.RWMutex

	mu       sync.Mutex
	counts   map[Shelf]map[string]int // messages on disk, by message name
	size     int64                    // bytes on disk or being written
	failedAt time.Time                // when the last append failed, or zero if it succeeded
}

// Open verifies every message in the file. It refuses a damaged file, and leaves it unchanged.
func Open(path string, maxSize int64) (*Outbox, error) {
	file, err := boltfile.Open(path, format, []byte(Waiting), []byte(Parked))
	if err != nil {
		return nil, err
	}
	o := &Outbox{file: file, maxSize: maxSize, counts: map[Shelf]map[string]int{Waiting: {}, Parked: {}}}
	if err := file.Read(o.loadCounts); err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be opened, and was left as it is: %w", path, err), file.Close())
	}
	return o, nil
}

func (o *Outbox) loadCounts(tx *bbolt.Tx) (err error) {
	for shelf, counts := range o.counts {
		names := tx.Bucket([]byte(shelf))
		err = errors.Join(err, names.ForEachBucket(func(name []byte) error {
			return names.Bucket(name).ForEach(func(_, record []byte) error {
				counts[string(name)]++
				o.size += int64(len(record))
				_, err := verify(record)
				return err
			})
		}))
	}
	return err
}

// Close waits for the writes under way.
func (o *Outbox) Close() error { return o.file.Close() }

// ErrFull means that the messages would take the outbox past its size.
var ErrFull = errors.New("the outbox is full")

// Append returns once all of the messages are on disk, or none is.
func (o *Outbox) Append(shelf Shelf, name string, messages []*wire.Message) error {
	records, size := make([][]byte, len(messages)), int64(0)
	for i, m := range messages {
		var err error
		if records[i], err = encode(m); err != nil {
			return err
		}
		size += int64(len(records[i]))
	}
	if err := o.reserve(size); err != nil {
		return err
	}
	o.settleMu.RLock()
	defer o.settleMu.RUnlock()
	err := o.file.Write(func(tx *bbolt.Tx) error { return put(tx, shelf, name, records...) })

	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil {
		o.size -= size
		o.failedAt = time.Now()
		return err
	}
	o.failedAt = time.Time{}
	o.addCount(shelf, name, len(records))
	return nil
}

func (o *Outbox) reserve(size int64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size+size > o.maxSize {
		return ErrFull
	}
	o.size += size
	return nil
}

// addCount changes a message name's count. The caller holds mu.
func (o *Outbox) addCount(shelf Shelf, name string, delta int) {
	o.counts[shelf][name] += delta
	if o.counts[shelf][name] == 0 {
		delete(o.counts[shelf], name)
	}
}

func put(tx *bbolt.Tx, shelf Shelf, name string, records ...[]byte) error {
	bucket, err := tx.Bucket([]byte(shelf)).CreateBucketIfNotExists([]byte(name))
	for i := 0; i < len(records) && err == nil; i++ {
		bucket.FillPercent = 1 // keys are only appended, so pages can be filled completely
		var sequence uint64
		if sequence, err = bucket.NextSequence(); err == nil {
			err = bucket.Put(key(sequence), records[i])
		}
	}
	return err
}

func key(sequence uint64) []byte { return binary.BigEndian.AppendUint64(nil, sequence) }

// Count counts the messages of this name on a shelf.
func (o *Outbox) Count(shelf Shelf, name string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.counts[shelf][name]
}

// Names lists the message names that have entries on a shelf.
func (o *Outbox) Names(shelf Shelf) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Keys(o.counts[shelf]))
}

// Entry is a message that is still in the outbox.
type Entry struct {
	*wire.Message
	Sequence uint64
	size     int64
}

const maxPeekSize = 4 << 20

// Peek returns up to limit of the oldest entries after a sequence number, all for one exchange.
func (o *Outbox) Peek(shelf Shelf, name string, after uint64, limit int) (entries []Entry, err error) {
	err = o.file.Read(func(tx *bbolt.Tx) error {
		cursor, size := tx.Bucket([]byte(shelf)).Bucket([]byte(name)).Cursor(), 0
		for k, record := cursor.Seek(key(after + 1)); k != nil && len(entries) < limit && size < maxPeekSize; k, record = cursor.Next() {
			m, err := decode(bytes.Clone(record))
			if err != nil || len(entries) > 0 && m.Exchange != entries[0].Exchange {
				return err
			}
			entries = append(entries, Entry{m, binary.BigEndian.Uint64(k), int64(len(record))})
			size += len(record)
		}
		return nil
	})
	return entries, err
}

// Settle deletes the entries in done, and moves those in toPark to [Parked].
func (o *Outbox) Settle(shelf Shelf, name string, done, toPark []Entry) error {
	if len(done)+len(toPark) == 0 {
		return nil
	}
	o.settleMu.Lock()
	defer o.settleMu.Unlock()
	var next []byte
	err := o.file.Write(func(tx *bbolt.Tx) (err error) {
		bucket := tx.Bucket([]byte(shelf)).Bucket([]byte(name))
		for _, e := range toPark {
			err = errors.Join(err, put(tx, Parked, name, bytes.Clone(bucket.Get(key(e.Sequence)))))
		}
		for _, e := range slices.Concat(done, toPark) {
			err = errors.Join(err, bucket.Delete(key(e.Sequence)))
		}
		next, _ = bucket.Cursor().First()
		return err
	})
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// A failed write may have left a record that was never counted, so the count stays above 0
	// until the bucket is empty.
	o.counts[shelf][name] = max(o.counts[shelf][name]-len(done)-len(toPark), 1)
	if next == nil {
		delete(o.counts[shelf], name)
	}
	o.addCount(Parked, name, len(toPark))
	for _, e := range done {
		o.size -= e.size
	}
	return nil
}

// Usable reports whether an append is likely to succeed. A failed append counts for only 10
// s, because a replica that is not ready gets no appends that could show a recovery.
func (o *Outbox) Usable() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return time.Since(o.failedAt) > 10*time.Second && o.size < o.maxSize-min(o.maxSize/10, 1<<20)
}

// Status describes what the outbox holds.
func (o *Outbox) Status() *status.Outbox {
	o.mu.Lock()
	report := &status.Outbox{Bytes: o.size, MaxBytes: o.maxSize}
	for shelf, total := range map[Shelf]*int64{Waiting: &report.Messages, Parked: &report.Parked} {
		for _, count := range o.counts[shelf] {
			*total += int64(count)
		}
	}
	o.mu.Unlock()
	for _, shelf := range []Shelf{Waiting, Parked} {
		for _, name := range o.Names(shelf) {
			first, _ := o.Peek(shelf, name, 0, 1) // the relay reports what cannot be read
			if len(first) > 0 && (report.Oldest.IsZero() || first[0].Timestamp.Before(report.Oldest)) {
				report.Oldest = first[0].Timestamp
			}
		}
	}
	return report
}
