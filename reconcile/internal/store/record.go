package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
	"github.com/clusterctl/clusterctl/schema/format"
)

// Format is the newest format that this program reads. Each record is written in the lowest that can read it.
const Format = format.Newest

// The errors that no retry mends.
var (
	ErrNewerFormat = errors.New("the store was written by a newer clusterctl: upgrade this one")
	ErrDamaged     = errors.New("the store is damaged")
)

const (
	rootPrefix  = "/clusterctl/"
	leaderKey   = rootPrefix + "leader"
	sequenceKey = rootPrefix + "sequence"

	journalPrefix = rootPrefix + "journal/"
	journalKey    = journalPrefix + "head"

	versionsPrefix = rootPrefix + "versions/"
	// Load reads only the keys below usagePrefix.
	usagePrefix = rootPrefix + "usage/"

	// Load reads nothing below archivePrefix.
	archivePrefix = rootPrefix + "archive/"

	// Load reads everything below recordPrefix, but only the live version.
	recordPrefix   = rootPrefix + "records/"
	identityKey    = recordPrefix + "identity"
	countersKey    = recordPrefix + "counters"
	liveKey        = recordPrefix + "live"
	mixKey         = recordPrefix + "mix"
	ledgerKey      = recordPrefix + "ledger"
	chargesPrefix  = recordPrefix + "charges/"
	nodePrefix     = recordPrefix + "nodes/"
	jobPrefix      = recordPrefix + "jobs/"
	reservedPrefix = recordPrefix + "reserved/"
	taskPrefix     = recordPrefix + "tasks/"
	receiptPrefix  = recordPrefix + "receipts/"
	headPrefix     = recordPrefix + "archive/"
	pinPrefix      = recordPrefix + "pins/"
)

func jobKey(id schema.JobID) string { return fmt.Sprintf("%s%020d", jobPrefix, uint64(id)) }

func taskKey(id schema.JobID, index int) string {
	return fmt.Sprintf("%s%020d/%010d", taskPrefix, uint64(id), index)
}

func reservedKey(id schema.JobID, page int) string {
	return fmt.Sprintf("%s%020d/%010d", reservedPrefix, uint64(id), page)
}

func versionPrefix(number schema.Version) string {
	return fmt.Sprintf("%s%020d/", versionsPrefix, number)
}

func versionKey(number schema.Version) string { return versionPrefix(number) + "head" }

func chunkKey(prefix string, index int) string { return fmt.Sprintf("%schunks/%06d", prefix, index) }

// ClusterID is the random identity that a store gets from its first leader, and anew from each restore.
type ClusterID string

// Version is one applied configuration. It never changes.
type Version struct {
	Number    schema.Version  `json:"number"`
	AppliedAt time.Time       `json:"applied_at"`
	AppliedBy schema.UserName `json:"applied_by"`
	Message   string          `json:"message,omitempty"`
	Commit    string          `json:"commit,omitempty"`
	// Added, Changed and Destroyed count the objects that its apply touched.
	Added     int          `json:"added,omitempty"`
	Changed   int          `json:"changed,omitempty"`
	Destroyed int          `json:"destroyed,omitempty"`
	Spec      *schema.Spec `json:"-"`
}

// AgentID is the identity of the agent that holds a node's name.
type AgentID string

// Node is a registered node. Stored says which part of it is kept.
type Node struct {
	schema.Node
	// Agent is empty for a simulated node.
	Agent AgentID `json:"agent,omitempty"`
	// Instance is the copy of that agent's directory, in one boot of one machine, that holds the name.
	Instance string `json:"instance,omitempty"`
	// LostAfter is the longest node_lost_after on which a lease of the node's tasks may still rest.
	LostAfter schema.Duration `json:"lost_after,omitempty"`
	// LostAt is when the node became lost. It is zero while it is not, and for an agent of the first release.
	LostAt time.Time `json:"lost_at,omitzero"`
	// Faults holds that agent's mark of each device's newest fault, and Cleared the mark up to
	// which an operator has cleared it.
	Faults  map[schema.DeviceID]FaultMark `json:"faults,omitempty"`
	Cleared map[schema.DeviceID]FaultMark `json:"cleared,omitempty"`
}

// FaultMark orders the faults that one agent has seen.
type FaultMark uint64

// Stored returns the node less what lives only in a leader's memory.
func (n Node) Stored() Node {
	n.BusyPorts, n.Unavailable, n.OwnerlessMemory, n.Providers = nil, "", nil, nil
	n.Silent, n.Images = false, nil
	return n
}

// ReceiptKey is a request's idempotency key.
type ReceiptKey string

// Receipt is the result of a request that must take effect only once.
type Receipt struct {
	Key ReceiptKey `json:"key"`
	// Digest tells a retry from another request with the same key.
	Digest []byte    `json:"digest"`
	At     time.Time `json:"at"`
	// FirstJob is the id of a submit's first job. The others follow it.
	FirstJob schema.JobID `json:"first_job,omitempty"`
	// Version is the result of an apply.
	Version schema.Version `json:"version,omitempty"`
}

type identityRecord struct {
	Cluster ClusterID `json:"cluster"`
	// Origin is the first identity of a cluster that has been restored.
	Origin ClusterID `json:"origin,omitempty"`
}

type countersRecord struct {
	NextJob schema.JobID `json:"next_job"`
}

type liveRecord struct {
	Version schema.Version `json:"version"`
}

type versionRecord struct {
	Version
	Chunks int `json:"chunks"`
}

// encodeVersion gives the head of a version the format of its spec, which has none of its own.
func encodeVersion(head versionRecord) ([]byte, error) {
	return json.Marshal(&envelope[versionRecord]{max(format.Of(&head), format.Of(head.Spec)), head})
}

type jobRecord struct {
	schema.Job
	Attachments []Digest `json:"attachments,omitempty"`
}

type taskRecord struct {
	Job schema.JobID `json:"job"`
	schema.Task
}

// reservedRecord is one page of the room that is kept for a job.
type reservedRecord struct {
	Job         schema.JobID        `json:"job"`
	Allocations []schema.Allocation `json:"allocations"`
}

type journalRecord struct {
	Chunks int `json:"chunks"`
}

// sequenceRecord names the last transaction. No two have the same.
type sequenceRecord struct {
	Term   int64 `json:"term"`
	Number int64 `json:"number"`
	// Restore names a run of a restore, which has no term. All but its last transaction are Unfinished.
	Restore    string `json:"restore,omitempty"`
	Unfinished bool   `json:"unfinished,omitempty"`
	// At is the cluster's time, or only its floor if that is InDoubt. It is zero after a restore.
	At      time.Time `json:"at,omitzero"`
	InDoubt bool      `json:"in_doubt,omitempty"`
}

type envelope[Record any] struct {
	Format format.Number `json:"format"`
	Record Record        `json:"record"`
}

func encode[Record any](record Record) ([]byte, error) {
	return json.Marshal(&envelope[Record]{format.Of(&record), record})
}

func decode[Record any](key string, value []byte) (Record, error) {
	var blank Record
	return decodeOver(key, value, blank)
}

// decodeJob goes round JobSpec.UnmarshalJSON, which would scan most of the record twice more.
func decodeJob(key string, value []byte) (jobRecord, error) {
	type specFields schema.JobSpec
	record, err := decodeOver(key, value, struct {
		jobRecord
		Spec specFields `json:"spec"`
	}{Spec: specFields(schema.NewJobSpec())})
	record.Job.Spec = new(schema.JobSpec(record.Spec))
	return record.jobRecord, err
}

func decodeOver[Record any](key string, value []byte, defaults Record) (Record, error) {
	sealed := envelope[Record]{Record: defaults}
	err := json.Unmarshal(value, &sealed)
	switch {
	case sealed.Format > Format: // It is read first, so it is known even if the rest is not understood.
		err = fmt.Errorf("%w (%s has format %d, and this program reads %d)", ErrNewerFormat, key, sealed.Format, Format)
	case err != nil:
		err = fmt.Errorf("%w: %s: %w", ErrDamaged, key, err)
	case sealed.Format < format.First:
		err = fmt.Errorf("%w: %s has no format version", ErrDamaged, key)
	}
	return sealed.Record, err
}

// values maps keys to what they hold. Among writes, an empty value deletes its key.
type values map[string][]byte

const (
	chunkBytes = 512 << 10
	// maxUnpackedBytes bounds a run of chunks that may come from a backup: a spec, or a record that overflows.
	maxUnpackedBytes = 1 << 30
	// maxJournalBytes is more than a leader's memory, since no round may be too large to commit.
	maxJournalBytes = 1 << 40
)

// putChunks compresses data into chunks below prefix, and returns their number.
func (v values) putChunks(prefix string, data []byte, maxBytes int64) (int, error) {
	if int64(len(data)) > maxBytes {
		return 0, fmt.Errorf("%s would hold %d bytes, and the limit is %d", prefix, len(data), maxBytes)
	}
	compressed, err := pack(data, gzip.BestSpeed)
	return v.putPacked(prefix, compressed), err
}

func (v values) putPacked(prefix string, compressed []byte) (chunks int) {
	for chunk := range slices.Chunk(compressed, chunkBytes) {
		v[chunkKey(prefix, chunks)] = chunk
		chunks++
	}
	return chunks
}

func pack(data []byte, level int) ([]byte, error) {
	var compressed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&compressed, level)
	if err != nil {
		return nil, err
	}
	_, err = writer.Write(data)
	err = errors.Join(err, writer.Close())
	return compressed.Bytes(), err
}

// joinChunks undoes putChunks. A chunk that is missing or changed fails gzip's checksum.
func (v values) joinChunks(prefix string, count int, maxBytes int64) ([]byte, error) {
	var compressed []byte
	for index := range min(count, len(v)) {
		compressed = append(compressed, v[chunkKey(prefix, index)]...)
	}
	// The first pass keeps nothing, so that a bomb takes no memory.
	size, err := unpack(io.Discard, compressed, maxBytes)
	var data bytes.Buffer
	if err == nil {
		data.Grow(int(size) + bytes.MinRead)
		_, err = unpack(&data, compressed, maxBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the chunks of %s: %w", ErrDamaged, prefix, err)
	}
	return data.Bytes(), nil
}

func unpack(into io.Writer, compressed []byte, maxBytes int64) (int64, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(into, io.LimitReader(reader, maxBytes+1))
	if size > maxBytes {
		err = fmt.Errorf("they unpack to more than %d MiB", maxBytes>>20)
	}
	return size, err
}
