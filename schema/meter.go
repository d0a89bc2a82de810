package schema

import (
	"cmp"
	"time"
)

// Meter follows some use over time. It changes only when the use does, and says by itself what has
// been used at any later moment. So a quiet cluster writes none, and a new leader loses nothing.
type Meter struct {
	MeterKey
	// Rate is what has been in use since Since.
	Rate  Amount    `json:"rate,omitempty"`
	Since time.Time `json:"since"`
	// Level is as of Since. For fair share it is the decayed mean of the use. For an allowance
	// it is the use times its seconds, in the period that holds Since. Both are in the units of a Quantity.
	Level map[Resource]float64 `json:"level,omitempty"`
	// Read is the mean that orders queues, as of the last tick before Since. It stands until the next.
	Read map[Resource]float64 `json:"read,omitempty"`
}

// MeterKey says whose use a meter follows.
type MeterKey struct {
	Kind  MeterKind `json:"kind"`
	Queue QueueName `json:"queue"`
	// Partition and User are empty for an allowance, which counts them all.
	Partition PoolName `json:"partition,omitempty"`
	User      UserName `json:"user,omitempty"`
}

// MeterKind says what a meter is for.
type MeterKind string

// The kinds of meters.
const (
	FairShareMeter MeterKind = "fair_share"
	AllowanceMeter MeterKind = "allowance"
)

// Compare orders keys.
func (k MeterKey) Compare(other MeterKey) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Queue, other.Queue), cmp.Compare(k.Partition, other.Partition), cmp.Compare(k.User, other.User))
}
