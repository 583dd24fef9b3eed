package history

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/golang/snappy"
)

// group is one entry of the stream: many records of one writer. It is stored as a version byte,
// its heading as JSON after its length, and its records, compressed with Snappy.
type group struct {
	heading
	records []byte // each after its length
}

// heading says how complete a writer's records are.
type heading struct {
	Replica string `json:"replica"`
	Command bool   `json:"command,omitempty"` // the writer is no replica
	// Began tells apart the runs of one replica, and Number the groups of one run, from 1.
	Began  time.Time `json:"began"`
	Number int64     `json:"number"`
	// UpTo is the time before which every record that was not dropped is in this group or an earlier one.
	UpTo time.Time `json:"up_to"`
	Sent time.Time `json:"sent"`
	Last bool      `json:"last,omitempty"` // of its run
	// Dropped are the records that there was no room for since the group before.
	Dropped Gap `json:"dropped,omitzero"`
	// Others are the times in which other replicas, by their heartbeats, did not write.
	Others []Gap `json:"others,omitempty"`
}

const (
	groupVersion = 1
	// groupSize is the size of records at which a group is full.
	groupSize = 128 << 10
)

func (g *group) encode() []byte {
	heading, _ := json.Marshal(g.heading) // its types cannot fail
	return append(appendSized([]byte{groupVersion}, heading), snappy.Encode(nil, g.records)...)
}

var errUnreadable = errors.New("the entry is not one that this version has written")

func decodeGroup(entry []byte) (g group, err error) {
	in := reader(entry)
	if version := in.number(); version != groupVersion {
		return g, errUnreadable
	}
	if err := json.Unmarshal(in.sized(), &g.heading); err != nil {
		return g, errUnreadable
	}
	if size, err := snappy.DecodedLen(in); err != nil || size > 2*groupSize {
		return g, errUnreadable
	}
	g.records, err = snappy.Decode(nil, in)
	return g, err
}
