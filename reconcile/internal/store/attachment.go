package store

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	attachmentPrefix = recordPrefix + "attachments/"
	// inheritanceKind starts the digest of an inheritance.
	inheritanceKind = "env-"
)

// Digest names an attachment by the SHA-256 of its content.
type Digest string

// Attachment is an inheritance or a script. It is stored once, however many jobs have it, and
// goes with the last of them.
type Attachment struct {
	Digest Digest
	// Exactly one of Inherited and Script is set.
	Inherited *schema.Inheritance
	Script    schema.Script
	// Role is set for a script that is only that role's.
	Role schema.RoleName
	// Bytes is the size of what is stored.
	Bytes int
}

// InheritanceAttachment returns the attachment for a valid inheritance.
func InheritanceAttachment(inherited *schema.Inheritance) Attachment {
	content := append(changesBetween(nil, inherited.Env), 0)
	if inherited.Umask != nil {
		content = fmt.Append(content, *inherited.Umask)
	}
	return Attachment{Digest: digestOf(inheritanceKind, content), Inherited: inherited, Bytes: len(content)}
}

// ScriptAttachment returns the attachment for a script that is not empty.
func ScriptAttachment(script schema.Script) Attachment {
	return Attachment{Digest: digestOf("script-", script), Script: script, Bytes: len(script)}
}

// RoleScriptAttachment is ScriptAttachment for the script of one role.
func RoleScriptAttachment(role schema.RoleName, script schema.Script) Attachment {
	content := append([]byte(role+"\x00"), script...)
	return Attachment{Digest: digestOf("role-", content), Script: script, Role: role, Bytes: len(script)}
}

func digestOf(kind string, content []byte) Digest {
	sum := sha256.Sum256(content)
	return Digest(kind + base64.RawURLEncoding.EncodeToString(sum[:]))
}

// attachmentRecord holds a script, or else an inheritance.
type attachmentRecord struct {
	Script schema.Script   `json:"script,omitempty"`
	Role   schema.RoleName `json:"role,omitempty"`
	// Base, if set, is an inheritance that has no base itself, and to which Changes apply.
	Base Digest `json:"base,omitempty"`
	// Changes has "NAME=VALUE" for each variable to set and "NAME" for each to remove, each followed by NUL.
	Changes []byte        `json:"changes,omitempty"`
	Umask   *schema.Umask `json:"umask,omitempty"`
}

func changesBetween(base, env schema.Environment) (changes []byte) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if value, isSet := base[name]; !isSet || value != env[name] {
			changes = fmt.Appendf(changes, "%s=%s\x00", name, env[name])
		}
	}
	for name := range base {
		if _, stays := env[name]; !stays {
			changes = fmt.Appendf(changes, "%s\x00", name)
		}
	}
	return changes
}

// withChanges undoes changesBetween. The result shares the texts of the base.
func withChanges(base schema.Environment, changes []byte) schema.Environment {
	env := make(schema.Environment, len(base))
	maps.Copy(env, base)
	for change := range strings.SplitSeq(string(changes), "\x00") {
		if name, value, isSet := strings.Cut(change, "="); isSet {
			env[name] = value
		} else {
			delete(env, name)
		}
	}
	return env
}

// Attachments holds the stored attachments, and knows who uses each. The zero value is empty.
type Attachments struct {
	ByDigest map[Digest]*SharedAttachment
	ByJob    map[schema.JobID]Attached
	// Bases holds each user's newest inheritance that is stored whole. One that differs little from
	// it, as in a loop that sets a variable for each submit, is stored as the difference.
	Bases map[schema.UserName]Digest
	// Pins holds those that pages of the Archive use, each with the name of the newest such page.
	Pins map[Digest]Milliseconds
}

// SharedAttachment is an attachment that is stored.
type SharedAttachment struct {
	Attachment
	Base Digest
	// Uses counts the jobs that have it, the attachments whose base it is, and its pin.
	Uses int
}

// Attached is the attachments of one job.
type Attached struct {
	Digests []Digest
	// AddedBytes is the size of those that no earlier job had.
	AddedBytes int
}

// Attach gives attachments to a new job, and stores those that are new. The job's own record is
// then stored with its Attached.Digests.
func (b *Batch) Attach(known *Attachments, job *schema.Job, attachments []Attachment) {
	for _, attachment := range attachments {
		if known.ByDigest[attachment.Digest] == nil {
			record := known.recordOf(attachment, job.Spec.User)
			put(b, attachmentPrefix+string(attachment.Digest), record)
			known.add(attachment.Digest, record)
		}
		known.give(job, attachment.Digest)
	}
}

func (a *Attachments) recordOf(attachment Attachment, user schema.UserName) attachmentRecord {
	// A base that went with another user's job may since have been stored again, as a difference.
	if base := a.ByDigest[a.Bases[user]]; attachment.Inherited != nil && base != nil && base.Base == "" {
		if record := a.recordOn(base.Digest, attachment); len(record.Changes) < attachment.Bytes/4 {
			return record
		}
	}
	return a.recordOn("", attachment)
}

// recordOn gives an inheritance as its difference from a base, unless that is empty.
func (a *Attachments) recordOn(base Digest, attachment Attachment) attachmentRecord {
	inherited := attachment.Inherited
	if inherited == nil {
		return attachmentRecord{Script: attachment.Script, Role: attachment.Role}
	}
	return attachmentRecord{Base: base, Changes: changesBetween(a.envOf(base), inherited.Env), Umask: inherited.Umask}
}

func (a *Attachments) envOf(base Digest) schema.Environment {
	if known := a.ByDigest[base]; known != nil && known.Inherited != nil {
		return known.Inherited.Env
	}
	return nil
}

func (a *Attachments) inheritanceOf(record attachmentRecord) *schema.Inheritance {
	return &schema.Inheritance{Env: withChanges(a.envOf(record.Base), record.Changes), Umask: record.Umask}
}

// add takes in a record whose base, if it has one, is known.
func (a *Attachments) add(digest Digest, record attachmentRecord) {
	if a.ByDigest == nil {
		*a = Attachments{map[Digest]*SharedAttachment{}, map[schema.JobID]Attached{}, map[schema.UserName]Digest{}, map[Digest]Milliseconds{}}
	}
	added := &SharedAttachment{Base: record.Base, Attachment: Attachment{
		Digest: digest, Script: record.Script, Role: record.Role, Bytes: len(record.Script) + len(record.Changes),
	}}
	if record.Script == nil {
		added.Inherited = a.inheritanceOf(record)
	}
	if base := a.ByDigest[record.Base]; base != nil {
		base.Uses++
	}
	a.ByDigest[digest] = added
}

func (a *Attachments) give(job *schema.Job, digest Digest) {
	shared, attached := a.ByDigest[digest], a.ByJob[job.ID]
	attached.Digests = append(attached.Digests, digest)
	if shared.Uses == 0 {
		attached.AddedBytes += shared.Bytes
	}
	a.ByJob[job.ID] = attached
	shared.Uses++
	shared.setIn(job)
	if shared.Inherited != nil && shared.Base == "" && len(shared.Inherited.Env) > 1 { // PATH alone, as of --clean-env, is no use as a base.
		a.Bases[job.Spec.User] = digest
	}
}

func (a Attachment) setIn(job *schema.Job) {
	switch {
	case a.Role != "":
		scripts := map[schema.RoleName]schema.Script{a.Role: a.Script}
		maps.Copy(scripts, job.RoleScripts)
		job.RoleScripts = scripts
	case a.Inherited == nil:
		job.Script = a.Script
	default:
		job.Inherited = a.Inherited
	}
}

// pinRecord keeps an attachment until a page of the Archive has expired.
type pinRecord struct {
	Page Milliseconds `json:"page"`
}

func (b *Batch) pin(known *Attachments, digest Digest, page Milliseconds) {
	if known.Pins[digest] == 0 {
		known.ByDigest[digest].Uses++
	}
	known.Pins[digest] = page
	put(b, pinPrefix+string(digest), pinRecord{page})
}

func (b *Batch) unpin(known *Attachments, digest Digest) {
	delete(known.Pins, digest)
	b.set(pinPrefix+string(digest), nil)
	b.release(known, digest)
}

func (a *Attachments) loadPin(key string, value []byte) error {
	digest := Digest(strings.TrimPrefix(key, pinPrefix))
	if a.ByDigest[digest] == nil {
		return fmt.Errorf("%w: %s lacks its attachment", ErrDamaged, key)
	}
	a.ByDigest[digest].Uses++
	return use(key, value, func(pin pinRecord) { a.Pins[digest] = pin.Page })
}

// Detach removes what a job that is being deleted was the last to use.
func (b *Batch) Detach(known *Attachments, job *schema.Job) {
	for _, digest := range known.ByJob[job.ID].Digests {
		b.release(known, digest)
	}
	delete(known.ByJob, job.ID)
	if known.ByDigest[known.Bases[job.Spec.User]] == nil {
		delete(known.Bases, job.Spec.User)
	}
}

func (b *Batch) release(known *Attachments, digest Digest) {
	shared := known.ByDigest[digest]
	shared.Uses--
	if shared.Uses > 0 {
		return
	}
	delete(known.ByDigest, digest)
	b.set(attachmentPrefix+string(digest), nil)
	if shared.Base != "" {
		b.release(known, shared.Base)
	}
}

// dropUnused removes the attachments of the jobs that ExpireWhileFull has deleted.
func (b *Batch) dropUnused(known *Attachments) {
	for digest, shared := range known.ByDigest {
		if shared.Uses == 0 {
			shared.Uses++
			b.release(known, digest)
		}
	}
}

// load takes in the records with these keys, bases first.
func (a *Attachments) load(records values, keys []string) error {
	decoded, err := decodeAll(records, keys, decode[attachmentRecord])
	if err != nil {
		return err
	}
	digestAt := func(index int) Digest { return Digest(strings.TrimPrefix(keys[index], attachmentPrefix)) }
	for index, record := range decoded {
		if record.Base == "" {
			a.add(digestAt(index), record)
		}
	}
	for index, record := range decoded {
		if record.Base == "" {
			continue
		}
		if base := a.ByDigest[record.Base]; base == nil || base.Inherited == nil || base.Base != "" {
			return fmt.Errorf("%w: %s lacks its base", ErrDamaged, keys[index])
		}
		a.add(digestAt(index), record)
	}
	return nil
}

// loadJob gives a stored job its attachments.
func (a *Attachments) loadJob(job *schema.Job, digests []Digest) error {
	for _, digest := range digests {
		if a.ByDigest[digest] == nil {
			return fmt.Errorf("%w: %s lacks its attachment %.80q", ErrDamaged, jobKey(job.ID), digest)
		}
		a.give(job, digest)
	}
	return nil
}
