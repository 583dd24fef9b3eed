package wire

import (
	"encoding/binary"
	"time"

	"github.com/google/uuid"
)

// NewID returns a fresh message id. Ids sort by the time at which they were made.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// TimeOfID returns when an id was made, if it is a UUID of version 7, as those of [NewID] are.
func TimeOfID(id string) (_ time.Time, ok bool) {
	if len(id) != 36 || id[14] != '7' {
		return time.Time{}, false
	}
	parsed, err := uuid.Parse(id)
	return time.Unix(parsed.Time().UnixTime()), err == nil
}

// idSpace is the namespace of derived ids. A change would make every repeat look new.
var idSpace = uuid.MustParse("6f1c3a52-8d47-4b0e-9a63-5e2b7c90d418")

// DerivedID returns the same id for the same parts, on every replica. Each part
// follows its length, which keeps ("ab", "c") apart from ("a", "bc").
func DerivedID(parts ...string) string {
	var name []byte
	for _, part := range parts {
		name = append(binary.BigEndian.AppendUint32(name, uint32(len(part))), part...)
	}
	return uuid.NewSHA1(idSpace, name).String()
}
