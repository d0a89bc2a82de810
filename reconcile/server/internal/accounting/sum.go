package accounting

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// maxRows bounds the memory of an answer.
const maxRows = 250_000

const maxSplits = 100

// Sum adds up the charges that a query asks for. It counts in whole numbers, so that their order does not matter.
type Sum struct {
	query   api.UsageQuery
	spec    *schema.Spec
	expired bool
	// since and until bound the time that counts.
	since, until store.Milliseconds
	splits       []store.Milliseconds
	// job is the id that the query names, or 0.
	job schema.JobID
	// isAskedFor remembers the queues that have been looked up.
	isAskedFor map[schema.QueueName]bool
	rows       map[rowKey]*totals
	// product and factor are buffers.
	product, factor big.Int
}

type rowKey struct {
	period  int
	queue   schema.QueueName
	user    schema.UserName
	pool    schema.PoolName
	gpuType schema.GPUTypeName
	job     schema.JobID
	name    schema.JobName
}

// totals has an entry for each resource that occurs.
type totals []*total

// total is in a resource's smallest unit times milliseconds, which for memory soon passes 64 bits.
type total struct {
	resource  schema.Resource
	all, lost big.Int
}

// Check refuses a query that can have no answer.
func Check(query api.UsageQuery) error {
	for index, key := range query.By {
		if !slices.Contains(api.UsageKeys(), key) {
			return api.Errorf(api.Invalid, "usage is summed by queue, user, pool, gpu_type or job, and not by %.40q", key)
		}
		if slices.Contains(query.By[:index], key) {
			return api.Errorf(api.Invalid, "the keys of usage name %s twice", key)
		}
	}
	if len(query.Splits) > maxSplits || !slices.IsSortedFunc(query.Splits, time.Time.Compare) {
		return api.Errorf(api.Invalid, "splits is at most %d times, the earliest first", maxSplits)
	}
	if !query.Until.IsZero() && !query.Since.Before(query.Until) {
		return api.Errorf(api.Invalid, "since must be earlier than until")
	}
	return nil
}

// NewSum takes a checked query, the live configuration, and the time since which charges are kept.
func NewSum(query api.UsageQuery, spec *schema.Spec, keptSince store.Milliseconds, now time.Time) *Sum {
	if len(query.By) == 0 {
		query.By = []api.UsageKey{api.ByQueue}
	}
	sum := &Sum{
		query: query, spec: spec, until: MillisecondsOf(now), since: max(MillisecondsOf(query.Since), 0),
		isAskedFor: map[schema.QueueName]bool{}, rows: map[rowKey]*totals{},
	}
	if !query.Until.IsZero() {
		sum.until = min(sum.until, MillisecondsOf(query.Until))
	}
	sum.since, sum.expired = min(max(sum.since, keptSince), sum.until), sum.since < keptSince
	for _, split := range query.Splits {
		sum.splits = append(sum.splits, MillisecondsOf(split))
	}
	sum.job, _ = schema.ParseJobID(query.Job) // Otherwise it is a name.
	return sum
}

// Since returns the time before which nothing counts.
func (s *Sum) Since() store.Milliseconds { return s.since }

// Add counts charges, or says that the answer would be too large.
func (s *Sum) Add(charges []store.Charge) error {
	for index := range charges {
		charge := &charges[index]
		start, end := max(charge.Start, s.since), min(charge.End, s.until)
		if start >= end || !s.isAbout(charge) {
			continue
		}
		key := s.keyOf(charge)
		for key.period, _ = slices.BinarySearch(s.splits, start+1); start < end; key.period++ {
			next := end
			if key.period < len(s.splits) {
				next = min(end, s.splits[key.period])
			}
			if err := s.addPart(key, charge, next-start); err != nil {
				return err
			}
			start = next
		}
	}
	return nil
}

func (s *Sum) addPart(key rowKey, charge *store.Charge, length store.Milliseconds) error {
	row := s.rows[key]
	if row == nil {
		if len(s.rows) == maxRows {
			return api.Errorf(api.TooLarge, "that is more than %d rows: ask for a shorter time, or for one queue or user", maxRows)
		}
		row = new(totals)
		s.rows[key] = row
	}
	for resource, quantity := range charge.Resources {
		s.product.Mul(s.product.SetInt64(int64(quantity)), s.factor.SetInt64(int64(length)))
		sum := row.of(resource)
		sum.all.Add(&sum.all, &s.product)
		if charge.Evicted {
			sum.lost.Add(&sum.lost, &s.product)
		}
	}
	return nil
}

func (s *Sum) isAbout(charge *store.Charge) bool {
	switch query := &s.query; {
	case query.User != "" && charge.User != query.User,
		s.job != 0 && charge.Job != s.job,
		s.job == 0 && query.Job != "" && string(charge.Name) != query.Job:
		return false
	case query.Queue == "" || charge.Queue == query.Queue:
		return true
	}
	isBelow, known := s.isAskedFor[charge.Queue]
	if !known {
		isBelow = slices.Contains(s.spec.Lineage(charge.Queue), s.query.Queue)
		s.isAskedFor[charge.Queue] = isBelow
	}
	return isBelow
}

func (s *Sum) keyOf(charge *store.Charge) (key rowKey) {
	for _, by := range s.query.By {
		switch by {
		case api.ByQueue:
			key.queue = charge.Queue
		case api.ByUser:
			key.user = charge.User
		case api.ByPool:
			key.pool = charge.Pool
		case api.ByGPUType:
			key.gpuType = charge.GPUType
		case api.ByJob:
			key.job, key.name = charge.Job, charge.Name
		}
	}
	return key
}

func (s *Sum) compare(a, b rowKey) (order int) {
	order = cmp.Compare(a.period, b.period)
	for _, by := range s.query.By {
		switch by {
		case api.ByQueue:
			order = cmp.Or(order, cmp.Compare(a.queue, b.queue))
		case api.ByUser:
			order = cmp.Or(order, cmp.Compare(a.user, b.user))
		case api.ByPool:
			order = cmp.Or(order, cmp.Compare(a.pool, b.pool))
		case api.ByGPUType:
			order = cmp.Or(order, cmp.Compare(a.gpuType, b.gpuType))
		case api.ByJob:
			order = cmp.Or(order, cmp.Compare(a.job, b.job))
		}
	}
	return order
}

// Usage returns what has been added.
func (s *Sum) Usage() api.Usage {
	usage := api.Usage{Expired: s.expired, Until: time.UnixMilli(int64(s.until)).UTC(), By: s.query.By, Rows: make([]api.UsageRow, 0, len(s.rows))}
	if s.since > 0 {
		usage.Since = time.UnixMilli(int64(s.since)).UTC()
	}
	var overall totals
	for _, key := range slices.SortedFunc(maps.Keys(s.rows), s.compare) {
		row := *s.rows[key]
		usage.Rows = append(usage.Rows, api.UsageRow{Period: key.period, Queue: key.queue, User: key.user, Pool: key.pool, GPUType: key.gpuType, Job: key.job, Name: key.name, Charged: row.charged()})
		for _, part := range row {
			sum := overall.of(part.resource)
			sum.all.Add(&sum.all, &part.all)
			sum.lost.Add(&sum.lost, &part.lost)
		}
	}
	usage.Total = overall.charged()
	return usage
}

func (t *totals) of(resource schema.Resource) *total {
	for _, sum := range *t {
		if sum.resource == resource {
			return sum
		}
	}
	*t = append(*t, &total{resource: resource})
	return (*t)[len(*t)-1]
}

func (t totals) charged() api.Charged {
	none := api.ResourceSeconds{schema.CPU: 0, schema.Memory: 0, schema.GPU: 0}
	charged := api.Charged{Seconds: none, Lost: maps.Clone(none)}
	for _, sum := range t {
		perSecond := float64(sum.resource.Unit()) * 1000
		all, _ := sum.all.Float64()
		lost, _ := sum.lost.Float64()
		charged.Seconds[sum.resource], charged.Lost[sum.resource] = all/perSecond, lost/perSecond
	}
	return charged
}
