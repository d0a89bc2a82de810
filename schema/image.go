package schema

import (
	"errors"
	"fmt"
	"hash/fnv"
	"path"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// ImageRef names a container image: in a registry, as "ghcr.io/lab/train:v2", or in an OCI layout on
// the node, as "oci:/images/train:v2". Either may end in "@" and a Digest.
type ImageRef string

// LayoutPrefix begins the reference to an OCI layout.
const LayoutPrefix = "oci:"

const (
	maxImageRefBytes = 1024
	maxMounts        = 64
	// MaxNodeImages bounds the images that a node reports.
	MaxNodeImages = 64
)

// Layout returns the folder and the tag of a reference to an OCI layout. The tag may be empty.
func (r ImageRef) Layout() (folder, tag string, isLayout bool) {
	rest, isLayout := strings.CutPrefix(string(r), LayoutPrefix)
	if digest := r.Digest(); digest != "" {
		rest = strings.TrimSuffix(rest, "@"+string(digest))
	}
	folder, tag, _ = strings.Cut(rest, ":")
	return folder, tag, isLayout
}

// Digest returns the one that the reference ends in, or "".
func (r ImageRef) Digest() Digest {
	_, hex, hasDigest := strings.Cut(string(r), "@"+digestPrefix)
	if !hasDigest {
		return ""
	}
	return Digest(digestPrefix + hex)
}

// Check returns what is wrong with the reference, if anything. The error does not quote it, since
// a mistaken one may hold a password.
func (r ImageRef) Check() error {
	if err := checkText(string(r), maxImageRefBytes); err != nil {
		return err
	}
	if digest := r.Digest(); digest != "" && !digest.IsValid() {
		return errors.New(`a digest is "sha256:" and 64 hexadecimal digits`)
	}
	if folder, _, isLayout := r.Layout(); isLayout {
		if !path.IsAbs(folder) {
			return errors.New(`a layout is a folder on the node, so its path starts with "/", as in "oci:/images/train"`)
		}
		return nil
	}
	if _, err := name.ParseReference(string(r)); err != nil || strings.Contains(string(r), "://") {
		return errors.New(`write an image as "ubuntu:24.04", "ghcr.io/lab/train:v2" or "oci:/images/train": in small letters, with no "docker://" and no password`)
	}
	return nil
}

// ImageKey stands for an ImageRef in a node's list, which so names no one's private image. It is 0 for no image.
type ImageKey uint32

// Key returns a hash of the reference.
func (r ImageRef) Key() ImageKey {
	if r == "" {
		return 0
	}
	hash := fnv.New32a()
	hash.Write([]byte(r))
	return max(ImageKey(hash.Sum32()), 1)
}

// Digest identifies an image, or a part of one, by its content.
type Digest string

const digestPrefix = "sha256:"

// Hex returns the digits of the digest.
func (d Digest) Hex() string { return strings.TrimPrefix(string(d), digestPrefix) }

// IsValid reports whether the digest is "sha256:" and 64 hexadecimal digits.
func (d Digest) IsValid() bool {
	return strings.HasPrefix(string(d), digestPrefix) && len(d.Hex()) == 64 && strings.Trim(d.Hex(), "0123456789abcdef") == ""
}

// Mount is a mount block: a file or folder of the node that a container sees.
type Mount struct {
	Description string `json:"description,omitempty"`
	Source      string `json:"source"`
	// Target, if empty, is the Source.
	Target   string `json:"target,omitempty"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// Path returns where the container sees the mount.
func (m Mount) Path() string {
	if m.Target == "" {
		return path.Clean(m.Source)
	}
	return path.Clean(m.Target)
}

// Check returns what is wrong with the mount, if anything.
func (m Mount) Check() error {
	for _, each := range []string{m.Source, m.Path()} {
		if err := checkText(each, maxTextBytes); err != nil {
			return err
		}
		if !path.IsAbs(each) {
			return fmt.Errorf(`a mount's source and target start with "/", and %.80q does not`, each)
		}
	}
	if m.Path() == "/" {
		return errors.New(`a mount at "/" would hide the image: give it another target`)
	}
	return nil
}

// Pull is how far an attempt's node has got with its image.
type Pull struct {
	// Bytes counts what it has of the layers' Total, which is 0 until that is known.
	Bytes Quantity `json:"bytes"`
	Total Quantity `json:"total"`
	// Trouble is why the last try has failed, while the node keeps trying.
	Trouble string `json:"trouble,omitempty"`
	// IsDone says that the attempt now waits only for the images of its gang.
	IsDone bool `json:"done,omitempty"`
}

// String describes the pull to users.
func (p Pull) String() string {
	switch {
	case p.IsDone:
		return "waiting for the other tasks' images"
	case p.Trouble != "":
		return "trying again to pull its image: " + p.Trouble
	case p.Total == 0:
		return "looking up its image"
	case p.Bytes >= p.Total:
		return "unpacking its image"
	default:
		return fmt.Sprintf("pulling its image: %.1f of %.1f MiB", float64(p.Bytes)/(1<<20), float64(p.Total)/(1<<20))
	}
}

// HasImage reports whether any of the job's tasks runs in a container.
func (j *JobSpec) HasImage() bool {
	for _, role := range j.Roles {
		if role.Image != "" {
			return true
		}
	}
	return j.Image != ""
}

// DigestOf returns what one of the job's images stands for, or "" while no node has looked its tag up.
func (j *Job) DigestOf(image ImageRef) Digest {
	if digest := image.Digest(); digest != "" {
		return digest
	}
	return j.Digests[image]
}

// AwaitsImages reports whether the job is a gang that cannot start yet, since a node still pulls.
func (j *Job) AwaitsImages() bool {
	if !j.Spec.IsGang() || !j.Spec.HasImage() {
		return false
	}
	for index := range j.Tasks {
		if task := &j.Tasks[index]; task.State == TaskStarting && (task.Attempt.Pull == nil || !task.Attempt.Pull.IsDone) {
			return true
		}
	}
	return false
}

func (at place) image(image ImageRef) {
	if image != "" {
		at.in("image").check("Invalid image", image.Check())
	}
}

func (at place) mounts(job *JobSpec) {
	if len(job.Mounts) > maxMounts {
		at.in("mount").report("Too many mounts", "A job has at most %d mounts, and this one has %d.", maxMounts, len(job.Mounts))
		return
	}
	isTaken := map[string]bool{}
	for index, mount := range job.Mounts {
		block := at.in("mount").in(strconv.Itoa(index))
		block.in("description").text(mount.Description)
		switch {
		case !job.HasImage():
			block.report("Argument without effect", "A task with no image sees the node's files as they are. Give the job an image, or leave the mount out.")
		case block.check("Invalid mount", mount.Check()) && isTaken[mount.Path()]:
			block.report("Mounts collide", "Two mounts have the target %.80q. Give one another.", mount.Path())
		}
		isTaken[mount.Path()] = true
	}
}
