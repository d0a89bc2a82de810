package store

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/clusterctl/clusterctl/schema"
)

// A page is lines of JSON, compressed together: a pageIndex, a list of pageAttachments, and then
// each job with its tasks. So a search decodes only the jobs that it wants.

// pageIndex has an entry in each list for each job, in the order of the lines.
type pageIndex struct {
	ID    []schema.JobID     `json:"id"`
	Name  []schema.JobName   `json:"name"`
	User  []schema.UserName  `json:"user"`
	Queue []schema.QueueName `json:"queue"`
	State []schema.JobState  `json:"state"`
	// Attached holds indexes of the page's attachments.
	Attached [][]int `json:"attached"`
}

// pageAttachment is a copy of an attachment, or else names one that the page has pinned.
type pageAttachment struct {
	Pinned Digest            `json:"pinned,omitempty"`
	Copy   *attachmentRecord `json:"copy,omitempty"`
}

// maxCopiedBytes is the size up to which a page copies an attachment that other jobs use too.
const maxCopiedBytes = 512

// Page is some finished jobs on their way into an Archive.
type Page struct {
	// Jobs are ordered by id.
	Jobs        []*schema.Job
	attached    [][]int
	attachments []pageAttachment
	pinned      []Digest
	// head and packed are set by Pack.
	head   PageHead
	packed []byte
}

// NewPage takes finished jobs, whose records never change. Only this needs the attachments to stand still.
func NewPage(jobs []*schema.Job, known *Attachments) *Page {
	page := &Page{Jobs: slices.SortedFunc(slices.Values(jobs), func(a, b *schema.Job) int { return cmp.Compare(a.ID, b.ID) })}
	uses := map[Digest]int{}
	for _, job := range jobs {
		for _, digest := range known.ByJob[job.ID].Digests {
			uses[digest]++
		}
	}
	positions := map[Digest]int{}
	for _, job := range page.Jobs {
		attached := []int{}
		for _, digest := range known.ByJob[job.ID].Digests {
			if _, isAdded := positions[digest]; !isAdded {
				positions[digest] = len(page.attachments)
				page.addAttachment(known, known.ByDigest[digest], uses[digest])
			}
			attached = append(attached, positions[digest])
		}
		page.attached = append(page.attached, attached)
	}
	return page
}

// addAttachment copies one that is small, or that nothing outside the page uses, so that it can leave memory.
func (p *Page) addAttachment(known *Attachments, shared *SharedAttachment, usesInPage int) {
	if shared.Bytes > maxCopiedBytes && shared.Uses > usesInPage {
		p.attachments = append(p.attachments, pageAttachment{Pinned: shared.Digest})
		p.pinned = append(p.pinned, shared.Digest)
		return
	}
	p.attachments = append(p.attachments, pageAttachment{Copy: new(known.recordOn(shared.Base, shared.Attachment))})
	if shared.Base != "" {
		p.pinned = append(p.pinned, shared.Base)
	}
}

// Pack does the slow part, and is safe on any goroutine.
func (p *Page) Pack() error {
	index, terms := pageIndex{Attached: p.attached}, map[term]bool{}
	p.head = PageHead{States: map[schema.JobState]int{}}
	var previous schema.JobID
	for _, job := range p.Jobs {
		index.ID = append(index.ID, job.ID)
		index.Name = append(index.Name, job.Name)
		index.User = append(index.User, job.Spec.User)
		index.Queue = append(index.Queue, job.Spec.Queue)
		index.State = append(index.State, job.State())
		for _, each := range termsOf(job) {
			terms[each] = true
		}
		p.head.Name = max(p.head.Name, Milliseconds(job.EndedAt.UnixMilli()+1))
		p.head.IDs = binary.AppendUvarint(p.head.IDs, uint64(job.ID-previous))
		p.head.States[job.State()]++
		if job.RetryOf != 0 {
			p.head.Retries = append(p.head.Retries, Retry{job.ID, job.RetryOf})
		}
		previous = job.ID
	}
	p.head.Terms = newBloom(terms)
	p.head.findRange()

	var lines bytes.Buffer
	err := cmp.Or(writeLine(&lines, index), writeLine(&lines, p.attachments))
	for _, job := range p.Jobs {
		err = cmp.Or(err, writeLine(&lines, clipJob(job)))
	}
	if err == nil && lines.Len() > maxUnpackedBytes {
		err = fmt.Errorf("the page of job %s would hold %d bytes", previous, lines.Len())
	}
	if err == nil {
		p.packed, err = pack(lines.Bytes(), gzip.DefaultCompression)
	}
	return err
}

func writeLine[Record any](lines *bytes.Buffer, record Record) error {
	encoded, err := encode(record)
	lines.Write(encoded)
	lines.WriteByte('\n')
	return err
}

// openPage is a page that has been read, and whose jobs have yet to be decoded.
type openPage struct {
	pageIndex
	key         string
	attachments func() ([]pageAttachment, error)
	lines       [][]byte
}

func (v values) openPage(head *PageHead) (*openPage, error) {
	page := &openPage{key: pagePrefix(head.Name)}
	var packed []byte
	for index := range head.Chunks {
		packed = append(packed, v[chunkKey(page.key, index)]...)
	}
	var unpacked bytes.Buffer
	unpacked.Grow(16 * len(packed))
	if _, err := unpack(&unpacked, packed, maxUnpackedBytes); err != nil {
		return nil, fmt.Errorf("%w: the jobs of %s: %w", ErrDamaged, page.key, err)
	}
	lines := bytes.Split(bytes.TrimSuffix(unpacked.Bytes(), []byte("\n")), []byte("\n"))
	index, err := decode[pageIndex](page.key, lines[0])
	if err != nil {
		return nil, err
	}
	lengths := []int{len(lines) - 2, len(index.ID), len(index.Name), len(index.User), len(index.Queue), len(index.State), len(index.Attached)}
	if slices.Min(lengths) != slices.Max(lengths) {
		return nil, fmt.Errorf("%w: the lines of %s do not agree", ErrDamaged, page.key)
	}
	page.pageIndex, page.lines = index, lines[2:]
	page.attachments = sync.OnceValues(func() ([]pageAttachment, error) { return decode[[]pageAttachment](page.key, lines[1]) })
	return page, nil
}

// ArchivedJob is a job that has been read from an Archive. It has no Inherited and no Script, and keeps its whole page in memory.
type ArchivedJob struct {
	*schema.Job
	pageRow
}

func (r pageRow) job() (ArchivedJob, error) {
	record, err := decodeJob(r.page.key, r.page.lines[r.row])
	return ArchivedJob{&record.Job, r}, err
}

// RecalledJob is an ArchivedJob with what its page says of its own attachments, and without that page.
type RecalledJob struct {
	*schema.Job
	attached []pageAttachment
}

// Recalled decodes the job's attachments.
func (a ArchivedJob) Recalled() (RecalledJob, error) {
	recalled, positions := RecalledJob{Job: a.Job}, a.page.Attached[a.row]
	all, err := a.page.attachments()
	if err != nil {
		return recalled, err
	}
	if !allBelow(positions, len(all)) {
		return recalled, fmt.Errorf("%w: job %s lacks an attachment in %s", ErrDamaged, a.ID, a.page.key)
	}
	for _, position := range positions {
		recalled.attached = append(recalled.attached, all[position])
	}
	return recalled, nil
}

// Attachments returns the job's, and sets them in its record. It returns false if the page has expired since it was read.
func (r RecalledJob) Attachments(known *Attachments) (found []Attachment, isKept bool) {
	for _, stored := range r.attached {
		attachment, isKept := known.restore(stored)
		if !isKept {
			return nil, false
		}
		attachment.setIn(r.Job)
		found = append(found, attachment)
	}
	return found, true
}

func (a *Attachments) restore(stored pageAttachment) (_ Attachment, isKept bool) {
	switch record := stored.Copy; {
	case record == nil && a.ByDigest[stored.Pinned] != nil:
		return a.ByDigest[stored.Pinned].Attachment, true
	case record == nil || record.Base != "" && a.ByDigest[record.Base] == nil:
		return Attachment{}, false
	case record.Script == nil:
		return InheritanceAttachment(a.inheritanceOf(*record)), true
	case record.Role != "":
		return RoleScriptAttachment(record.Role, record.Script), true
	default:
		return ScriptAttachment(record.Script), true
	}
}
