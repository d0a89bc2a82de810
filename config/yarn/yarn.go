// Package yarn turns Hadoop YARN's XML files into a configuration, as docs/yarn.md describes.
package yarn

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/clusterctl/clusterctl/config/internal/text"
	"github.com/clusterctl/clusterctl/schema"
)

// The limits sit far above real use, and docs/formats.md states them.
const (
	maxFiles      = 32
	maxFileMiB    = 8
	maxElements   = 200_000
	maxXMLDepth   = 64
	maxValueBytes = 256 << 10
	maxQueues     = 5000
	maxQueueDepth = 31
	maxLabels     = 100
	// maxCopies bounds what queues inherit: names in ACLs, and shares of partitions.
	maxCopies = 100_000
	// maxReadMiB bounds all values, with their variables expanded, each time that they are read.
	maxReadMiB = 32
)

// Import reads YARN's files, which it tells apart by their content, and returns one valid
// configuration in the standard layout. Their order does not matter, and no other file is read.
//
// Each note is a line that names a setting which is left out or only approximated, with its
// file, its line and the reason. The source repeats the notes as comments.
func Import(filenames ...string) (source []byte, notes []string, err error) {
	if len(filenames) == 0 || len(filenames) > maxFiles {
		return nil, nil, fmt.Errorf("name from 1 to %d files, not %d", maxFiles, len(filenames))
	}
	var documents []document
	budget := maxElements
	for _, filename := range slices.Compact(slices.Sorted(slices.Values(filenames))) {
		read, err := readDocument(filename, &budget)
		if err != nil {
			return nil, nil, err
		}
		documents = append(documents, read)
	}
	return convert(documents)
}

func readDocument(filename string, budget *int) (document, error) {
	file, err := os.Open(filename)
	if err != nil {
		return document{}, err
	}
	defer func() { _ = file.Close() }()
	content, err := text.Read(file, maxFileMiB)
	if err != nil {
		return document{}, fmt.Errorf("%s: %w", text.Printable(filename), err)
	}
	return parseDocument(filename, content, budget)
}

// scheduler is one of YARN's ways to describe queues.
type scheduler string

const (
	capacityScheduler scheduler = "Capacity Scheduler"
	fairScheduler     scheduler = "Fair Scheduler"
)

// importer holds the state of one import.
type importer struct {
	ledger
	spec       *schema.Spec
	properties map[string]*setting
	// site is the first yarn-site.xml as a whole, or nil.
	site *setting
	// allocations is the Fair Scheduler's file, or nil.
	allocations *document
	// scheduler is empty if no file says which one runs.
	scheduler scheduler
	// countsOnlyMemory says that the Capacity Scheduler runs with its default resource calculator.
	countsOnlyMemory bool
	types            map[string]resourceType
	// extraTypes are the resources beside memory and cores that the files declare.
	extraTypes []schema.Resource
	// queues are in tree order, from the root.
	queues []*queue
	// origins says where an object comes from, for a refusal.
	origins   map[schema.Address]*setting
	copies    int
	readBytes int
}

func convert(documents []document) ([]byte, []string, error) {
	im := &importer{
		spec: schema.NewSpec(), properties: map[string]*setting{},
		types: map[string]resourceType{}, origins: map[schema.Address]*setting{},
	}
	im.spec.DeviceTypes, im.spec.NodePools = map[schema.Resource]schema.DeviceType{}, map[schema.PoolName]schema.NodePool{}
	slices.SortStableFunc(documents, func(a, b document) int { return cmp.Compare(a.role(), b.role()) })
	for _, step := range []func(){
		func() { im.load(documents) }, im.chooseScheduler, im.readResourceTypes, im.readQueues,
		im.readCluster, im.readNodes, im.declareQueues, im.validate,
	} {
		if step(); len(im.refusals) > 0 {
			return nil, nil, im.refusal()
		}
	}
	im.noteUnused()
	im.spec.Canonicalize()
	return render(im.spec, documents, inOrder(im.notes))
}

func (im *importer) load(documents []document) {
	for _, read := range documents {
		switch role := read.role(); {
		case role != allocationRole:
			if role == siteRole && im.site == nil {
				im.site = read.whole()
			}
			im.loadProperties(read.filename, read.root)
		case im.allocations != nil:
			im.refuse(read.whole(), "YARN reads one allocation file, and %s is one too: import them one at a time", im.allocations.filename)
		default:
			im.allocations = &read
		}
	}
	if len(im.properties) == 0 && im.allocations == nil {
		im.refuse(documents[0].whole(),
			"no property here has a name and a value. If they are in included files, name those")
	}
}

// chooseScheduler takes the one whose queues are given. Between two, the class decides as in YARN.
func (im *importer) chooseScheduler() {
	class := im.property("yarn.resourcemanager.scheduler.class")
	name, _ := read(im, class, parseClass)
	named := map[string]scheduler{"CapacityScheduler": capacityScheduler, "FairScheduler": fairScheduler}[name]
	hasCapacity, hasFair := im.properties[capacityPrefix+"root.queues"] != nil, im.allocations != nil
	switch {
	case hasCapacity && hasFair:
		im.scheduler = cmp.Or(named, capacityScheduler)
	case hasCapacity:
		im.scheduler = capacityScheduler
	case hasFair:
		im.scheduler = fairScheduler
	default:
		im.scheduler = named
	}
	switch {
	case name == "":
	case named == "":
		im.note(class, "only the queues of the Capacity Scheduler and the Fair Scheduler are carried over")
	case named != im.scheduler:
		im.note(class, "YARN runs the %s, but the queues given are the %s's: those are imported", named, im.scheduler)
	case !hasCapacity && !hasFair:
		im.note(class, "the %s's own file was not given, so there is one queue, called default", named)
	}
}

func (im *importer) readQueues() {
	switch {
	case im.scheduler == fairScheduler:
		im.readFair()
		return
	case im.allocations != nil:
		im.note(im.allocations.whole(), "YARN runs the Capacity Scheduler, so nothing in this file counts: import it without the other's file to use it")
	}
	im.readCapacity()
}

// validate refuses what YARN's files allow or overlook, and the language does not.
func (im *importer) validate() {
	for _, problem := range im.spec.Validate() {
		im.refuse(im.origins[problem.Address], "%s", problem.Error())
	}
}

// copy accounts for inherited entries, and reports whether they are within the limit.
func (im *importer) copy(at *setting, entries int) bool {
	if im.copies <= maxCopies && im.copies+entries > maxCopies {
		im.refuse(at, "the queues inherit more than %d names of ACLs and shares of labels in all, which is the limit", maxCopies)
	}
	im.copies += entries
	return im.copies <= maxCopies
}
