package store

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// Milliseconds is a time since 1970 in UTC, or a length of time.
type Milliseconds int64

// Account is whom a task's time is charged to, and at what rate.
type Account struct {
	Queue schema.QueueName `json:"queue"`
	User  schema.UserName  `json:"user,omitempty"`
	Pool  schema.PoolName  `json:"pool,omitempty"`
	// GPUType is empty for a task with no GPU, and where no type is declared.
	GPUType   schema.GPUTypeName `json:"gpu_type,omitempty"`
	Resources schema.Amount      `json:"resources"`
}

// Charge is the time for which one attempt ran.
type Charge struct {
	Account
	Job        schema.JobID
	Name       schema.JobName
	Start, End Milliseconds
	Evicted    bool
}

// mostBytes bounds what a charge adds to a chargesRecord. JSON may take 6 bytes for one of a user's name.
func (c *Charge) mostBytes() int {
	size := 200 + len(c.Name) + len(c.Queue) + 6*len(c.User) + len(c.Pool) + len(c.GPUType)
	for resource := range c.Resources {
		size += len(resource) + 24
	}
	return size
}

// chargesRecord holds charges by column, which compresses to a fraction of what rows do, and is
// quicker to read. Each list but Accounts has an entry for each charge.
type chargesRecord struct {
	Accounts []Account `json:"accounts"`
	// Account is an index of Accounts.
	Account []int `json:"account"`
	// Job and End are each the difference from the charge before.
	Job    []int64          `json:"job"`
	Name   []schema.JobName `json:"name"`
	End    []Milliseconds   `json:"end"`
	Length []Milliseconds   `json:"length"`
	// Evicted is the indexes of the charges that were.
	Evicted []int `json:"evicted,omitempty"`
}

func newChargesRecord(charges []Charge) (record chargesRecord) {
	type owner struct {
		queue   schema.QueueName
		user    schema.UserName
		pool    schema.PoolName
		gpuType schema.GPUTypeName
	}
	accountsOf := map[owner][]int{}
	var previous Charge
	for index, charge := range charges {
		key := owner{charge.Queue, charge.User, charge.Pool, charge.GPUType}
		at := slices.IndexFunc(accountsOf[key], func(known int) bool { return maps.Equal(record.Accounts[known].Resources, charge.Resources) })
		if at < 0 {
			at, accountsOf[key] = len(accountsOf[key]), append(accountsOf[key], len(record.Accounts))
			record.Accounts = append(record.Accounts, charge.Account)
		}
		record.Account = append(record.Account, accountsOf[key][at])
		record.Job, record.Name = append(record.Job, int64(charge.Job-previous.Job)), append(record.Name, charge.Name)
		record.End, record.Length = append(record.End, charge.End-previous.End), append(record.Length, charge.End-charge.Start)
		if charge.Evicted {
			record.Evicted = append(record.Evicted, index)
		}
		previous = charge
	}
	return record
}

func decodeCharges(key string, value []byte) ([]Charge, error) {
	record, err := decode[chargesRecord](key, value)
	if err != nil {
		return nil, err
	}
	if !record.isWhole() {
		return nil, fmt.Errorf("%w: the columns of %s do not agree", ErrDamaged, key)
	}
	charges := make([]Charge, len(record.Account))
	var charge Charge
	for index := range charges {
		charge.Account, charge.Name = record.Accounts[record.Account[index]], record.Name[index]
		charge.Job += schema.JobID(record.Job[index])
		charge.End += record.End[index]
		charge.Start = charge.End - record.Length[index]
		charges[index] = charge
	}
	for _, index := range record.Evicted {
		charges[index].Evicted = true
	}
	return charges, nil
}

func (r *chargesRecord) isWhole() bool {
	count := len(r.Account)
	return len(r.Job) == count && len(r.Name) == count && len(r.End) == count && len(r.Length) == count &&
		allBelow(r.Account, len(r.Accounts)) && allBelow(r.Evicted, count) && allBelow(r.Length, math.MaxInt64)
}

// allBelow also refuses negative numbers.
func allBelow[Number int | Milliseconds](numbers []Number, end Number) bool {
	return !slices.ContainsFunc(numbers, func(number Number) bool { return number < 0 || number >= end })
}
