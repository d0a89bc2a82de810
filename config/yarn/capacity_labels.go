package yarn

import (
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// label is a node label, which is also the name of its pool.
type label string

// noLabel is YARN's default partition, and the shared capacity here.
const noLabel label = ""

const (
	accessKey       = "accessible-node-labels"
	defaultLabelKey = "default-node-label-expression"
	// labelAttribute puts a node into a label's pool.
	labelAttribute = "label"
)

// key returns the name of a queue's property for this label.
func (l label) key(name string) string {
	if l == noLabel {
		return name
	}
	return accessKey + "." + string(l) + "." + name
}

// declareLabels makes a partition of each label that a queue names, and returns them with noLabel.
func (im *importer) declareLabels() []label {
	named := map[label]*setting{}
	mention := func(name string, at *setting) {
		if name != "*" && name != "" && named[label(name)] == nil {
			named[label(name)] = at
		}
	}
	paths := map[string]bool{}
	for _, q := range im.queues {
		paths[capacityPrefix+q.path] = true
		for _, at := range []*setting{im.queueProperty(q, accessKey), im.queueProperty(q, defaultLabelKey)} {
			names, _ := read(im, at, parseList)
			for _, name := range names {
				mention(name, at)
			}
		}
	}
	for _, at := range im.settings {
		path, rest, _ := strings.Cut(at.name, "."+accessKey+".")
		if name, key, _ := strings.Cut(rest, "."); paths[path] && (key == "capacity" || key == "maximum-capacity") && im.properties[at.name] == at {
			mention(name, at)
		}
	}
	if len(named) > maxLabels {
		im.refuse(im.queues[0].at, "the queues name more than %d labels, which is the limit", maxLabels)
		return nil
	}
	for name, at := range named {
		im.declareLabel(name, at)
	}
	return append([]label{noLabel}, slices.Sorted(maps.Keys(named))...)
}

func (im *importer) declareLabel(name label, at *setting) {
	if schema.CheckName(name) != nil {
		im.refuse(at, `%.80q is not one label: write letters, digits, "_" and "-"`, name)
		return
	}
	match := labelCondition(name)
	im.spec.NodePools[schema.PoolName(name)] = schema.NodePool{
		Partition: true, Match: &match,
		NodeSettings: schema.NodeSettings{Description: "YARN's node label " + string(name)},
	}
	// A label is no setting of its own, and the one that names it may have no other effect.
	mention := *at
	im.note(&mention, "FILL IN: these files do not say which hosts have the label %[1]s, nor whether it is exclusive, as a partition is. "+
		"In node_pool %[1]q, replace match by hosts, or start those agents with --attribute %[2]s=%[1]s", name, labelAttribute)
}

// accessibleLabels returns those of the parent's labels that a queue may use.
func (im *importer) accessibleLabels(q *queue, all []label) []label {
	at := im.queueProperty(q, accessKey)
	names, isSet := read(im, at, parseList)
	isEvery := !isSet || slices.Contains(names, "*")
	if q.parent == nil {
		if !isEvery {
			im.note(at, "the root has access to every label, so YARN ignores this too")
		}
		return all
	}
	var accessible []label
	for _, name := range all {
		isNamed := slices.Contains(names, string(name))
		if q.parent.shares[name] == nil && isNamed {
			im.refuse(at, "the queue's parent has no access to the label %s, which YARN refuses too", name)
		} else if q.parent.shares[name] != nil && (isEvery || isNamed || name == noLabel) {
			accessible = append(accessible, name)
		}
	}
	return accessible
}

// readDefaultLabel follows YARN, where a queue inherits it only with all of its parent's labels.
func (im *importer) readDefaultLabel(q *queue, from label) label {
	at := im.queueProperty(q, defaultLabelKey)
	name, isSet := read(im, at, parseText)
	switch {
	case !isSet && q.parent != nil && len(q.shares) == len(q.parent.shares):
		return from
	case isSet && q.shares[label(name)] == nil:
		im.refuse(at, "%.80q is not one label to which the queue has access, which YARN refuses too", name)
		return noLabel
	}
	return label(name)
}

// setPartition writes a queue's guarantee and limit for a label.
func (q *queue) setPartition(name label, guarantee, limit schema.Budget) {
	if name == noLabel {
		q.Guarantee, q.Limit = guarantee, limit
		return
	}
	if q.Partitions == nil {
		q.Partitions = map[schema.PoolName]schema.Partition{}
	}
	q.Partitions[schema.PoolName(name)] = schema.Partition{Guarantee: guarantee, Limit: limit}
}
