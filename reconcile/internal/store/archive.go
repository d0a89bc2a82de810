package store

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Archive holds the finished jobs that have left a leader's memory. They are in compressed pages,
// which never change and are read on demand. Only each page's head is loaded.
// A copy of an Archive is not changed by what happens to the original.
type Archive struct {
	// Pages are ordered by name, which is the order in which they were added and will expire.
	Pages []*PageHead
}

// PageHead says which jobs a page may have.
type PageHead struct {
	// Name is a time after which none of its jobs has ended.
	Name   Milliseconds `json:"name"`
	Chunks int          `json:"chunks"`
	// IDs has the difference of each job's id from the next lower one, as unsigned varints.
	IDs []byte `json:"ids"`
	// Terms has the users, queues and names of its jobs.
	Terms  bloom                   `json:"terms"`
	States map[schema.JobState]int `json:"states"`
	// Retries lists those of its jobs that run another again.
	Retries []Retry `json:"retries,omitempty"`

	firstID, lastID schema.JobID
}

// Retry is a job that runs another again.
type Retry struct {
	Job schema.JobID `json:"job"`
	Of  schema.JobID `json:"of"`
}

func headKey(name Milliseconds) string { return fmt.Sprintf("%s%020d", headPrefix, name) }

func pagePrefix(name Milliseconds) string { return fmt.Sprintf("%s%020d/", archivePrefix, name) }

// EndedBy returns a time after which none of the page's jobs has ended.
func (h *PageHead) EndedBy() time.Time { return time.UnixMilli(int64(h.Name)) }

// ids yields those of the page's jobs in ascending order.
func (h *PageHead) ids() iter.Seq[schema.JobID] {
	return func(yield func(schema.JobID) bool) {
		var id schema.JobID
		for rest := h.IDs; ; {
			step, length := binary.Uvarint(rest)
			id += schema.JobID(step)
			if length <= 0 || !yield(id) {
				return
			}
			rest = rest[length:]
		}
	}
}

func (h *PageHead) findRange() {
	for id := range h.ids() {
		h.firstID, h.lastID = cmp.Or(h.firstID, id), id
	}
}

func (h *PageHead) has(wanted schema.JobID) bool {
	if wanted < h.firstID || wanted > h.lastID {
		return false
	}
	for id := range h.ids() {
		if id >= wanted {
			return id == wanted
		}
	}
	return false
}

func (a *Archive) load(records values, keys []string) error {
	heads, err := decodeAll(records, keys, decode[PageHead])
	if err != nil {
		return err
	}
	for index, head := range heads {
		head.findRange()
		if keys[index] != headKey(head.Name) || len(head.Terms) == 0 || head.lastID == 0 || head.Chunks < 1 {
			return fmt.Errorf("%w: %s is no head of a page of jobs", ErrDamaged, keys[index])
		}
		a.Pages = append(a.Pages, &head)
	}
	return nil
}

// LastID returns the highest id of an archived job, or 0.
func (a Archive) LastID() (last schema.JobID) {
	for _, head := range a.Pages {
		last = max(last, head.lastID)
	}
	return last
}

// LastName returns the name of the newest page, or 0.
func (a Archive) LastName() Milliseconds {
	if len(a.Pages) == 0 {
		return 0
	}
	return a.Pages[len(a.Pages)-1].Name
}

// After returns the pages that were added after the one with a name.
func (a Archive) After(name Milliseconds) Archive {
	first, _ := slices.BinarySearchFunc(a.Pages, name+1, func(head *PageHead, name Milliseconds) int { return cmp.Compare(head.Name, name) })
	return Archive{a.Pages[first:]}
}

// CountByState counts the archived jobs.
func (a Archive) CountByState() map[schema.JobState]int {
	counts := map[schema.JobState]int{}
	for _, head := range a.Pages {
		for state, count := range head.States {
			counts[state] += count
		}
	}
	return counts
}

// AddPage stores a page in place of its jobs' own records.
func (b *Batch) AddPage(archive *Archive, attachments *Attachments, page *Page) {
	head := page.head
	head.Name = max(head.Name, archive.LastName()+1)
	head.Chunks = (len(page.packed) + chunkBytes - 1) / chunkBytes
	put(b, headKey(head.Name), head)
	b.writes.putPacked(pagePrefix(head.Name), page.packed)
	archive.Pages = append(archive.Pages, &head)
	for _, digest := range page.pinned {
		b.pin(attachments, digest, head.Name)
	}
	for _, job := range page.Jobs {
		b.DeleteJob(job)
		b.Detach(attachments, job)
	}
}

// ExpirePage removes the oldest page, and the attachments that it was the last to use.
func (b *Batch) ExpirePage(archive *Archive, attachments *Attachments) {
	head := archive.Pages[0]
	archive.Pages = archive.Pages[1:]
	b.set(headKey(head.Name), nil)
	for index := range head.Chunks {
		b.set(chunkKey(pagePrefix(head.Name), index), nil)
	}
	for digest, name := range attachments.Pins {
		if name <= head.Name {
			b.unpin(attachments, digest)
		}
	}
}

// checkPages refuses records among which a page lacks a part. The oldest may have only their heads left, after ExpireWhileFull.
func (a Archive) checkPages(records values) error {
	first := slices.IndexFunc(a.Pages, records.hasPage)
	if first < 0 {
		return nil
	}
	for _, head := range a.Pages[first:] {
		for index := range head.Chunks {
			if key := chunkKey(pagePrefix(head.Name), index); records[key] == nil {
				return fmt.Errorf("%w: %s is missing", ErrDamaged, key)
			}
		}
	}
	return nil
}
