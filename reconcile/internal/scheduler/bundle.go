package scheduler

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// bundle is the lines of a queue that differ only in their users. A pass tries the one whose
// turn is first. The others stay off its agenda, unless there is reason to think that they could
// fare better or that their order has changed.
type bundle struct {
	key bundleKey
	// lines are ordered by user.
	lines []*line
	// first is the line whose turn is first, unless its queue is shuffled.
	first *line
}

type bundleKey struct {
	shape               *shape
	mayEvict, isService bool
	// array gives an array a bundle of its own, since its tasks that run set it apart.
	array schema.JobID
}

// waiter is a user who has lines in a queue.
type waiter struct {
	name  schema.UserName
	lines int
	// share is out of date if its queue is shuffled, except during a pass.
	share float64
	// turns has one for each covered depth.
	turns []turn
}

func (b *branch) lineFor(j *job) *line {
	key := bundleKey{shape: j.shape, mayEvict: j.mayEvict(), isService: j.isService}
	if j.isArray() {
		key.array = j.ID
	}
	found := b.bundles[key]
	if found == nil {
		found = &bundle{key: key}
		put(&b.bundles, key, found)
		j.partition.waiting[b] = struct{}{}
	}
	index, known := found.find(j.Spec.User)
	if !known {
		if b.waiters[j.Spec.User] == nil {
			put(&b.waiters, j.Spec.User, &waiter{name: j.Spec.User, turns: make([]turn, len(b.turns))})
		}
		user := b.waiters[j.Spec.User]
		user.lines++
		found.lines = slices.Insert(found.lines, index, &line{bundle: found, user: user})
	}
	return found.lines[index]
}

func (u *bundle) find(user schema.UserName) (index int, found bool) {
	return slices.BinarySearchFunc(u.lines, user, func(l *line, user schema.UserName) int { return cmp.Compare(l.user.name, user) })
}

func (b *branch) dropLine(l *line) {
	if l.user.lines--; l.user.lines == 0 {
		delete(b.waiters, l.user.name)
	}
	index, _ := l.bundle.find(l.user.name)
	if l.bundle.lines = slices.Delete(l.bundle.lines, index, index+1); len(l.bundle.lines) == 0 {
		delete(b.bundles, l.bundle.key)
	}
}

// openAgenda puts the first line of each bundle on the agenda, and the line of each holder.
func (p *partition) openAgenda() {
	for b := range p.waiting {
		if len(b.bundles) == 0 {
			delete(p.waiting, b)
		}
		if b.pass++; b.isShuffled {
			b.findFirstLines()
		}
		for _, u := range b.bundles {
			b.rouse(u.first)
		}
		if b.hold == nil {
			continue
		}
		if l := b.hold.job.line; l != nil && l == l.bundle.first {
			// What the holder meets says nothing about the others, since its own hold does not bind it.
			b.rouse(l.bundle.lines...)
		} else if l != nil {
			b.rouse(l)
		}
	}
}

func (b *branch) findFirstLines() {
	b.isShuffled = false
	for _, user := range b.waiters {
		user.share = b.userShare(user.name)
	}
	for _, u := range b.bundles {
		u.first = u.lines[0]
		for _, l := range u.lines {
			if l.next > 0 {
				l.pointAt(0)
			}
			if l.Before(u.first) {
				u.first = l
			}
		}
	}
}

// rouse puts on the agenda those of some lines that the present pass has not had there.
func (b *branch) rouse(lines ...*line) {
	for _, l := range lines {
		if l.pass != b.pass {
			l.pass = b.pass
			b.putOnAgenda(l)
		}
	}
}

func (b *branch) rouseAll() {
	if b.allRousedIn != b.pass {
		b.allRousedIn = b.pass
		for _, u := range b.bundles {
			b.rouse(u.lines...)
		}
	}
}
