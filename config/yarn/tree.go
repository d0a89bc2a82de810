package yarn

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/clusterctl/clusterctl/config/internal/text"
	"github.com/clusterctl/clusterctl/schema"
)

// queue is one of YARN's queues, with the block that it becomes.
type queue struct {
	schema.Queue
	// short is the last part of path, which starts with "root".
	short, path string
	parent      *queue
	children    []*queue
	byName      map[string]*queue
	// at is where it is declared.
	at *setting
	// name is empty for a root that needs no block.
	name schema.QueueName
	acl  *setting
	// standsForChildren marks a leaf below which the Capacity Scheduler makes queues on demand.
	standsForChildren bool
	// shares has the queue's part of each label to which it has access, and of noLabel.
	shares map[label]*share
	// fields are a Fair Scheduler queue's elements, by name.
	fields map[string]*setting
}

// share is a queue's part of one partition.
type share struct {
	// minimum and maximum are as YARN's settings give them.
	minimum, maximum     sizes
	minimumAt, maximumAt *setting
	// guarantee and ceiling are what those come to: amounts, or parts of the whole partition.
	guarantee, ceiling sizes
}

func (q *queue) isLeaf() bool { return len(q.children) == 0 && q.parent != nil }

func newQueue(short, path string, at *setting) *queue {
	return &queue{
		Queue: schema.NewQueue(), short: short, path: path, at: at,
		byName: map[string]*queue{}, shares: map[label]*share{}, fields: map[string]*setting{},
	}
}

func (im *importer) addRoot(at *setting) *queue {
	root := newQueue("root", "root", at)
	im.queues = append(im.queues, root)
	return root
}

// addQueue returns nil once it has refused the queue.
func (im *importer) addQueue(parent *queue, short string, at *setting) *queue {
	switch {
	case short == "" || strings.Contains(short, ".") || len(short) > schema.MaxNameBytes:
		im.refuse(at, "%.80q cannot name a queue: write 1 to %d characters, and no period", short, schema.MaxNameBytes)
	case strings.Count(parent.path, ".") == maxQueueDepth:
		im.refuse(at, "queues nest more than %d deep, which is the limit", maxQueueDepth)
	case len(im.queues) > maxQueues:
		im.refuse(im.queues[0].at, "there are more than %d queues, which is the limit", maxQueues)
	default:
		child := newQueue(short, parent.path+"."+short, at)
		child.parent, parent.byName[short] = parent, child
		parent.children, im.queues = append(parent.children, child), append(im.queues, child)
		return child
	}
	return nil
}

func (im *importer) leaves() (leaves []*queue) {
	for _, q := range im.queues {
		if q.isLeaf() {
			leaves = append(leaves, q)
		}
	}
	return leaves
}

// queueAt finds a queue by its path, from which "root." may be left out.
func (im *importer) queueAt(path string) *queue {
	for _, q := range im.queues {
		if q.path == path || strings.TrimPrefix(q.path, "root.") == path {
			return q
		}
	}
	return nil
}

// nameQueues gives each queue its own name if no other has it, and else its path. The root
// gets one only if it has a setting that no other queue can take over.
func (im *importer) nameQueues() {
	root := im.queues[0]
	named := im.queues[1:]
	if len(named) > 0 && (root.MaxRunningJobs != nil || root.State != schema.QueueOpen || !root.Limit.IsZero()) {
		named = im.queues
	}
	count, taken := map[string]int{}, map[string]bool{}
	for _, q := range named {
		count[q.short]++
	}
	var renamed []*queue
	for _, q := range named {
		if count[q.short] == 1 && schema.CheckName(q.short) == nil {
			q.name, taken[q.short] = schema.QueueName(q.short), true
		} else {
			renamed = append(renamed, q)
		}
	}
	for _, q := range renamed {
		wanted := q.short
		if count[q.short] > 1 {
			wanted = strings.TrimPrefix(q.path, "root.")
		}
		if q.name = schema.QueueName(freeName(wanted, taken)); string(q.name) != q.short {
			q.Description = text.Printable(fmt.Sprintf("YARN's %.300s", q.path))
			im.note(q.at, "%.300s is called %s here, where a name is unique in the cluster and has only letters, digits, \".\", \"_\" and \"-\"", q.path, q.name)
		}
	}
}

// freeName returns a valid name that is close to the wanted one, and marks it as taken.
func freeName(wanted string, taken map[string]bool) string {
	const roomForNumber = 8
	base := strings.Map(func(character rune) rune {
		if schema.CheckName("a"+string(character)) != nil {
			return '_'
		}
		return character
	}, wanted)
	if base = strings.TrimLeft(base[max(0, len(base)-schema.MaxNameBytes+roomForNumber):], "._-"); base == "" {
		base = "unnamed"
	}
	name := base
	for number := 2; taken[name]; number++ {
		name = fmt.Sprintf("%s-%d", base, number)
	}
	taken[name] = true
	return name
}

func (im *importer) declareQueues() {
	im.spec.Queues = map[schema.QueueName]schema.Queue{}
	for _, q := range im.queues {
		if q.name == "" {
			continue
		}
		if q.parent != nil {
			q.Parent = q.parent.name
		}
		im.spec.Queues[q.name] = q.Queue
		im.origins[schema.Address{Type: schema.QueueBlock, Name: string(q.name)}] = q.at
	}
}

// readMaxRunning takes a queue's own cap on running applications, or else the default.
func (im *importer) readMaxRunning(q *queue, own, usual *setting) {
	if count, ok := read(im, cmp.Or(own, usual), parseCount); ok && (own != nil || q.parent != nil) {
		q.MaxRunningJobs = jobsOf(count)
	} else if ok && jobsOf(count) != nil {
		im.noteRootDefault(usual)
	}
}

// noteRootDefault is for a default that YARN applies to the root as well.
func (im *importer) noteRootDefault(at *setting) {
	im.note(at, "every queue has this cap, but not the cluster as a whole, as YARN's root has: set it on the root itself to keep that too")
}
