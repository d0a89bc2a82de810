package yarn

import (
	"cmp"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// fairFile reads the Fair Scheduler's allocation file.
type fairFile struct {
	*importer
	filename string
	// defaults are the elements directly in <allocations>, by name.
	defaults map[string]*setting
	policy   *element
}

func (im *importer) readFair() {
	if im.allocations == nil {
		im.spec.Cluster.ShareBy = schema.Memory
		return
	}
	f := &fairFile{importer: im, filename: im.allocations.filename, defaults: map[string]*setting{}}
	f.loadAllocations(im.allocations.root)
	if len(im.refusals) > 0 {
		return
	}
	target := f.readPlacement()
	for _, q := range im.queues {
		f.readQueue(q)
	}
	f.readShares()
	im.nameQueues()
	im.readACLs()
	if target != nil {
		im.spec.Cluster.DefaultQueue = target.name
	}
}

func isQueueElement(e *element) bool { return e.name == "queue" || e.name == "pool" }

func (f *fairFile) loadAllocations(allocations *element) {
	const owner = "<allocations>"
	root := f.addRoot(f.allocations.whole())
	f.recordAttributes(f.filename, owner, allocations)
	f.recordText(f.filename, owner, allocations)
	var queues []*element
	for _, child := range allocations.children {
		switch {
		case isQueueElement(child):
			queues = append(queues, child)
		case child.name == "queuePlacementPolicy":
			if f.policy != nil {
				f.note(f.recordElement(f.filename, owner, f.policy), "a later one replaces it")
			}
			f.policy = child
		case child.name == "user":
			name, _ := child.attribute("name")
			f.recordElement(f.filename, owner, child).name = "<user> " + name
		default:
			f.loadField(f.defaults, owner, child)
		}
	}
	for _, e := range queues {
		if name, _ := e.attribute("name"); !strings.EqualFold(strings.TrimSpace(name), "root") {
			f.loadChild(root, e)
		} else if len(queues) == 1 {
			f.loadQueue(root, e)
		} else {
			f.refuse(f.placeOf(e, "root"), "other queues stand beside the root, which YARN refuses too: move them into it")
		}
	}
}

func (f *fairFile) placeOf(e *element, path string) *setting {
	return &setting{file: f.filename, line: e.line, name: "queue " + path}
}

// loadChild adds to a queue that is declared a second time, as YARN does.
func (f *fairFile) loadChild(parent *queue, e *element) {
	name, _ := e.attribute("name")
	name = strings.TrimSpace(name)
	child := parent.byName[name]
	if child == nil && len(f.refusals) == 0 {
		child = f.addQueue(parent, name, f.placeOf(e, parent.path+"."+name))
	}
	if child != nil {
		f.loadQueue(child, e)
	}
}

func (f *fairFile) loadQueue(q *queue, e *element) {
	f.recordAttributes(f.filename, q.path, e, "name", "type")
	f.recordText(f.filename, q.path, e)
	if kind, isSet := e.attribute("type"); isSet {
		q.fields["@type"] = f.record(&setting{file: f.filename, line: e.line, name: "attribute type of " + q.path, tag: "@type", value: kind})
	}
	for _, child := range e.children {
		if isQueueElement(child) {
			f.loadChild(q, child)
		} else {
			f.loadField(q.fields, q.path, child)
		}
	}
}

// loadField records an element that should hold one value. The last of a name counts.
func (f *fairFile) loadField(fields map[string]*setting, owner string, e *element) {
	found := f.recordElement(f.filename, owner, e)
	if len(e.children) > 0 || e.name == "include" {
		return // It is no value, so it stays unused as a whole.
	}
	f.recordAttributes(f.filename, found.name, e)
	name := strings.Replace(e.name, "schedulingMode", "schedulingPolicy", 1)
	if earlier := fields[name]; earlier != nil {
		f.overridden(earlier, found)
	}
	fields[name] = found
}

// readQueue follows the parent's turn.
func (f *fairFile) readQueue(q *queue) {
	q.acl = q.fields["aclSubmitApps"]
	if kind := q.fields["@type"]; kind != nil && kind.value == "parent" {
		if kind.used = true; q.isLeaf() {
			f.note(kind, leafForChildren)
		}
	}
	if weight, ok := read(f.importer, q.fields["weight"], parseUnsigned); ok && q.parent != nil {
		if q.Weight = weightOf(weight); q.Weight != weight {
			f.note(q.fields["weight"], "a weight is from 0.000001 to 1000000, in millionths: it is rounded to that")
		}
	}
	f.readMaxRunning(q, q.fields["maxRunningApps"], f.defaults["queueMaxAppsDefault"])
	f.readPolicy(q)
	if q.isLeaf() {
		f.inherit(q)
	}
}

// inherit gives a leaf the nearest maxContainerAllocation, and the protection of any queue above it.
func (f *fairFile) inherit(leaf *queue) {
	for q := leaf; q != nil; q = q.parent {
		if allowed, ok := read(f.importer, q.fields["allowPreemptionFrom"], parseBool); ok && !allowed {
			leaf.Preemptible = false
		}
		at := q.fields["maxContainerAllocation"]
		most, ok := read(f.importer, at, func(value string) (schema.Amount, error) { return amountOf(f.parseResources(at, value)) })
		if ok && leaf.MaxRequest == nil {
			leaf.MaxRequest = most
		}
	}
}

// readPolicy takes the cluster's measure of shares from the root, and a leaf's order from its own.
func (f *fairFile) readPolicy(q *queue) {
	at := cmp.Or(q.fields["schedulingPolicy"], f.defaults["defaultQueueSchedulingPolicy"])
	policy, _ := readOr(f.importer, at, parseClass, "fair")
	measure := schema.Memory
	switch strings.ToLower(policy) {
	case "fair", "fairsharepolicy":
	case "drf", "dominantresourcefairnesspolicy":
		measure = schema.Dominant
	case "fifo", "fifopolicy":
		if q.isLeaf() {
			q.Order = schema.FIFOOrder
			return
		}
		f.note(at, "only a leaf can be first in, first out: queues share by their weights")
	default:
		f.note(at, "this policy has no counterpart: shares are fair")
	}
	if q.parent == nil {
		f.spec.Cluster.ShareBy = measure
		f.note(f.allocations.whole(), fairBetweenUsers)
	} else if by := f.spec.Cluster.ShareBy; measure != by {
		f.note(cmp.Or(at, q.at), "one measure of shares holds for all queues, and it is the root's: %s", by)
	}
}
