package yarn

import (
	"cmp"
	"strings"
)

const fairPrefix = "yarn.scheduler.fair."

const noNewQueues = "queues are never made on demand: a job that names one which is not declared is refused"

// readPlacement returns the leaf of a job that names no queue, or nil if YARN has no single one.
func (f *fairFile) readPlacement() *queue {
	if f.policy == nil {
		return f.readImpliedPlacement()
	}
	const owner = "<queuePlacementPolicy>"
	f.recordAttributes(f.filename, owner, f.policy)
	f.recordText(f.filename, owner, f.policy)
	var target *queue
	isDecided, takesNamed := false, false
	for _, e := range f.policy.children {
		at := f.recordElement(f.filename, owner, e)
		if e.name != "rule" {
			continue
		}
		name, _ := e.attribute("name")
		create, _ := e.attribute("create")
		at.name, at.used = "<rule> "+name, true
		f.recordAttributes(f.filename, at.name, e, "name", "create", "queue")
		switch creates := !strings.EqualFold(create, "false"); {
		case isDecided:
			f.note(at, "an earlier rule places or rejects every job, so YARN never reaches this one")
		case len(e.children) > 0 || name != "specified" && name != "default" && name != "reject":
			f.note(at, noMappings)
		case name == "specified":
			if takesNamed = true; creates {
				f.note(at, noNewQueues)
			}
		case name == "default":
			path, _ := e.attribute("queue")
			target = f.defaultLeaf(at, cmp.Or(strings.TrimSpace(path), "default"), creates)
			isDecided = target != nil
		default:
			isDecided = true
		}
	}
	if !takesNamed {
		f.note(f.recordElement(f.filename, "<allocations>", f.policy), "without the rule \"specified\", YARN ignores the queue that a job names: here that always counts")
	}
	return target
}

// readImpliedPlacement reads the two properties that YARN goes by if there are no rules.
func (f *fairFile) readImpliedPlacement() *queue {
	whole := f.allocations.whole()
	undeclared, perUser := f.property(fairPrefix+"allow-undeclared-pools"), f.property(fairPrefix+"user-as-default-queue")
	if allowed, _ := readOr(f.importer, undeclared, parseBool, true); allowed {
		f.note(cmp.Or(undeclared, whole), noNewQueues)
	} else {
		f.note(undeclared, "a job that names a queue which is not declared is refused here, and goes to the default queue in YARN")
	}
	if isOn, _ := readOr(f.importer, perUser, parseBool, true); isOn {
		f.note(cmp.Or(perUser, whole), "a job that names no queue goes to the default_queue, not to a queue named after its user")
	}
	return f.defaultLeaf(whole, "default", true)
}

// defaultLeaf finds the queue at a path, and declares it where YARN would make it.
func (f *fairFile) defaultLeaf(at *setting, path string, creates bool) *queue {
	q := f.queues[0]
	for name := range strings.SplitSeq(strings.TrimPrefix(path, "root."), ".") {
		child := q.byName[name]
		if child == nil && creates {
			child = f.addQueue(q, name, at)
		}
		if q = child; q == nil {
			break
		}
	}
	if q == nil || !q.isLeaf() {
		f.note(at, "%.80q is no leaf, so it cannot be the default_queue", path)
		return nil
	}
	return q
}
