//go:build linux && cgo

package nvidia

import "time"

const (
	longestBackOff = time.Minute
	// noLibraryWait is long, since most machines never get the library.
	noLibraryWait = 15 * time.Minute
)

// retry says when a reader may be started, after one that found no GPU or failed.
type retry struct {
	first, wait time.Duration
	notBefore   time.Time
	// installation is as it was at the last try. A change ends the wait.
	installation string
}

func (r *retry) due(installation string) bool {
	if installation != r.installation {
		r.installation = installation
		r.reset()
	}
	return !time.Now().Before(r.notBefore)
}

func (r *retry) postpone(noLibrary bool) {
	r.wait = min(max(2*r.wait, r.first), longestBackOff)
	if noLibrary {
		r.wait = noLibraryWait
	}
	r.notBefore = time.Now().Add(r.wait)
}

func (r *retry) reset() { r.wait, r.notBefore = 0, time.Time{} }
