package store

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/clusterctl/clusterctl/schema"
)

// assemble reads what is below recordPrefix, and the keys below usagePrefix. Of the live version, that is only the number.
func assemble(records values) (*State, error) {
	records, err := overflowsIn(records).join(records)
	if err != nil {
		return nil, err
	}
	nodeKeys, jobKeys, taskKeys, attachmentKeys, headKeys, otherKeys := records.keysByKind()
	nodes, nodesErr := decodeAll(records, nodeKeys, decode[Node])
	jobs, jobsErr := decodeAll(records, jobKeys, decodeJob)
	tasks, tasksErr := decodeAll(records, taskKeys, decode[taskRecord])
	if err := cmp.Or(jobsErr, nodesErr, tasksErr); err != nil {
		return nil, err
	}
	state := &State{Live: Version{Spec: schema.NewSpec()}, NextJob: 1, Nodes: nodes}
	if err := state.Attachments.load(records, attachmentKeys); err != nil {
		return nil, err
	}
	if err := cmp.Or(state.addJobs(jobs), state.Archive.load(records, headKeys)); err != nil {
		return nil, err
	}
	for _, key := range otherKeys {
		if err := state.add(key, records[key]); err != nil {
			return nil, err
		}
	}
	for index, key := range taskKeys {
		if err := state.addTask(key, &tasks[index]); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(state.Receipts, func(a, b Receipt) int { return a.At.Compare(b.At) })
	slices.SortFunc(state.Meters, func(a, b schema.Meter) int { return a.Compare(b.MeterKey) })
	return state, nil
}

// keysByKind returns the keys that assemble reads, in order.
func (v values) keysByKind() (nodes, jobs, tasks, attachments, heads, others []string) {
	for key := range v {
		switch {
		case strings.HasPrefix(key, jobPrefix):
			jobs = append(jobs, key)
		case strings.HasPrefix(key, taskPrefix):
			tasks = append(tasks, key)
		case strings.HasPrefix(key, nodePrefix):
			nodes = append(nodes, key)
		case strings.HasPrefix(key, attachmentPrefix):
			attachments = append(attachments, key)
		case strings.HasPrefix(key, headPrefix):
			heads = append(heads, key)
		case strings.HasPrefix(key, recordPrefix), strings.HasPrefix(key, usagePrefix), strings.HasPrefix(key, eventsPrefix):
			others = append(others, key)
		}
	}
	var sorters sync.WaitGroup
	for _, keys := range [][]string{nodes, jobs, tasks, attachments, heads, others} {
		sorters.Go(func() { slices.Sort(keys) })
	}
	sorters.Wait()
	return nodes, jobs, tasks, attachments, heads, others
}

// decodeAll uses every core, since decoding is most of the time that a large cluster takes to load.
// Its error is that of the first key that has one.
func decodeAll[Record any](records values, keys []string, decode func(string, []byte) (Record, error)) ([]Record, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	decoded := make([]Record, len(keys))
	return decoded, cmp.Or(inParts(len(keys), func(from, to int) (err error) {
		for index := from; index < to && err == nil; index++ {
			decoded[index], err = decode(keys[index], records[keys[index]])
		}
		return err
	})...)
}

// add takes in one record of the rarer kinds, after the jobs. Keys come in order.
func (s *State) add(key string, value []byte) error {
	switch {
	case key == identityKey:
		return use(key, value, func(identity identityRecord) {
			s.Cluster, s.Origin = identity.Cluster, cmp.Or(identity.Origin, identity.Cluster)
		})
	case key == countersKey:
		return use(key, value, func(counters countersRecord) { s.NextJob = counters.NextJob })
	case key == liveKey:
		return use(key, value, func(live liveRecord) { s.Live.Number = live.Version })
	case key == authorityKey:
		return use(key, value, func(authority Authority) { s.Authority = authority })
	case key == mixKey:
		return use(key, value, func(mix schema.Mix) { s.Mix = &mix })
	case key == gitSyncKey:
		return use(key, value, func(report GitSync) { s.GitSync = report })
	case key == ledgerKey:
		return use(key, value, func(ledger ledgerRecord) { s.Ledger.Since = ledger.Since })
	case strings.HasPrefix(key, chargesPrefix):
		return s.Ledger.loadRecent(key, value)
	case strings.HasPrefix(key, usagePrefix):
		return s.Ledger.loadPageKey(key)
	case strings.HasPrefix(key, receiptPrefix):
		return use(key, value, func(receipt Receipt) { s.Receipts = append(s.Receipts, receipt) })
	case strings.HasPrefix(key, tokenPrefix):
		return use(key, value, func(token Token) { s.Tokens = append(s.Tokens, token) })
	case strings.HasPrefix(key, disabledUserPrefix):
		return use(key, value, func(user DisabledUser) { s.DisabledUsers = append(s.DisabledUsers, user) })
	case strings.HasPrefix(key, meterPrefix):
		return use(key, value, func(meter schema.Meter) { s.Meters = append(s.Meters, meter) })
	case strings.HasPrefix(key, eventsPrefix):
		return s.Trails.load(key, value)
	case strings.HasPrefix(key, pinPrefix):
		return s.Attachments.loadPin(key, value)
	case strings.HasPrefix(key, reservedPrefix):
		return s.addReserved(key, value)
	}
	if _, err := decode[struct{}](key, value); err != nil {
		return err
	}
	return fmt.Errorf("%w: %q is no known kind of record", ErrDamaged, key)
}

func use[Record any](key string, value []byte, take func(Record)) error {
	record, err := decode[Record](key, value)
	if err == nil {
		take(record)
	}
	return err
}

func (s *State) addJobs(records []jobRecord) error {
	s.Jobs = slices.Grow(s.Jobs, len(records))
	for index := range records {
		record := &records[index]
		if err := s.Attachments.loadJob(&record.Job, record.Attachments); err != nil {
			return err
		}
		s.Jobs = append(s.Jobs, record.Job)
	}
	return nil
}

func (s *State) addTask(key string, task *taskRecord) error {
	job := s.job(task.Job)
	if job == nil || task.Index != len(job.Tasks) {
		return fmt.Errorf("%w: %s lacks its job, or the task before it", ErrDamaged, key)
	}
	job.Tasks = append(job.Tasks, task.Task)
	return nil
}

func (s *State) addReserved(key string, value []byte) error {
	page, err := decode[reservedRecord](key, value)
	if err != nil {
		return err
	}
	job := s.job(page.Job)
	if job == nil || key != reservedKey(job.ID, len(job.Reserved)/reservedPerPage) {
		return fmt.Errorf("%w: %s lacks its job, or the page before it", ErrDamaged, key)
	}
	job.Reserved = append(job.Reserved, page.Allocations...)
	return nil
}

func (s *State) job(id schema.JobID) *schema.Job {
	at, found := slices.BinarySearchFunc(s.Jobs, id, func(job schema.Job, id schema.JobID) int { return cmp.Compare(job.ID, id) })
	if !found {
		return nil
	}
	return &s.Jobs[at]
}
