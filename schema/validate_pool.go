package schema

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"
)

func (at place) nodePool(pool *NodePool) {
	at.nodeSettings(&pool.NodeSettings)
	for _, pattern := range pool.Hosts {
		_, err := pattern.Matcher()
		at.in("hosts").check("Invalid host pattern", err)
	}
	if match := at.in("match"); match.condition(pool.Match) && pool.Match.mentions(PoolAttribute) {
		match.report("Invalid condition", "match decides which pool a node is in, so it cannot use node.pool. Test another attribute.")
	} else if len(at.spec.GPUTypes) > 0 && pool.Match != nil && pool.Match.Validate() == nil && pool.Match.mentions(GPUTypeAttribute) {
		match.report("Invalid condition", "A node gets its type after its pool, so match cannot use node.gpu_type. Test another attribute, such as node.gpu_model.")
	}
}

func (v *validator) restPools() {
	var rest []PoolName
	for name, pool := range v.spec.NodePools {
		if len(pool.Hosts) == 0 && pool.Match == nil {
			rest = append(rest, name)
		}
	}
	slices.Sort(rest)
	for _, name := range rest[min(1, len(rest)):] {
		v.at(NodePoolBlock, string(name)).in("hosts").report("Two pools take the remaining nodes",
			"The pools %.80q and %.80q have neither hosts nor match, and only one pool can take the rest. Give one of them hosts or match.", rest[0], name)
	}
}

func (at place) nodeSettings(settings *NodeSettings) {
	at.in("description").text(settings.Description)
	at.in("limit").budget(settings.Limit)
	at.in("reserved").budget(settings.Reserved)
	at.in("expect").amount(settings.Expect)
	at.in("attributes").check("Too many attributes", checkAttributeCount(settings.Attributes))
	for name, value := range settings.Attributes {
		at.in("attributes").in(string(name)).check("Invalid attribute", checkAttribute(name, value))
	}
	if _, isSet := settings.Attributes[GPUTypeAttribute]; isSet && len(at.spec.GPUTypes) > 0 {
		at.in("attributes").in(string(GPUTypeAttribute)).report("Invalid attribute", "The gpu_type blocks set the attribute %q. Choose another name, and test that in their match.", GPUTypeAttribute)
	}
	if settings.GPUPolicy != "" {
		refers(at.in("gpu_policy"), GPUPolicyBlock, settings.GPUPolicy, at.spec.GPUPolicies)
	}
	if settings.PortRange != "" {
		refers(at.in("port_range"), PortRangeBlock, settings.PortRange, at.spec.PortRanges)
	}
}

func (at place) portRange(ports *PortRange) {
	at.in("description").text(ports.Description)
	at.in("ports").check("Invalid port range", ports.Ports.check())
	at.in("exclude").check("Invalid port range", ports.Exclude.check())
	if len(ports.Ports) == 0 {
		at.in("ports").report("Missing ports", `A port_range needs ports, such as ports = ["20000-29999"].`)
	}
}

var (
	gpuIndexPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d{1,7}$`) })
	gpuIDPattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9._:/-]*[A-Za-z][A-Za-z0-9._:/-]*$`) })
)

func (at place) gpuPolicy(policy *GPUPolicy) {
	at.in("description").text(policy.Description)
	oneOf(at.in("selection"), policy.Selection, SelectByTopology, SelectSpread, SelectByIndex)
	for _, gpu := range policy.Allowed {
		if len(gpu) > MaxNameBytes || !gpuIndexPattern().MatchString(string(gpu)) && !gpuIDPattern().MatchString(string(gpu)) {
			at.in("allowed").report("Invalid GPU", `%.80q is neither an index nor a UUID. List each GPU, as in [0, 1, "GPU-5f1c"].`, gpu)
		}
	}
	for _, xid := range policy.IgnoreXids {
		at.in("ignore_xids").between(xid, 0, maxCount)
	}
	at.in("ownerless_memory").quantity(Memory, policy.OwnerlessMemory, maxNodeMemoryBytes)
}

func (at place) placement(rule *Placement) {
	at.in("description").text(rule.Description)
	at.in("require").condition(rule.Require)
	at.in("prefer").condition(rule.Prefer)
	if rule.Same != "" {
		at.in("same").check("Invalid attribute", checkAttributeName(rule.Same))
	}
	for index, neighbours := range rule.Affinity {
		at.in("affinity").in(strconv.Itoa(index)).neighbours(neighbours)
	}
	for index, neighbours := range rule.AntiAffinity {
		at.in("anti_affinity").in(strconv.Itoa(index)).neighbours(neighbours)
	}
	for index, cardinality := range rule.Cardinality {
		at.in("cardinality").in(strconv.Itoa(index)).cardinality(cardinality)
	}
}

func (at place) neighbours(neighbours Neighbours) {
	at.in("description").text(neighbours.Description)
	at.in("scope").check("Invalid attribute", checkAttributeName(neighbours.Scope))
	oneOf(at.in("among"), neighbours.Among, AmongAll, AmongJob, AmongOthers)
	if neighbours.Tag != "" {
		at.in("tag").check("Invalid name", CheckName(neighbours.Tag))
	} else if neighbours.Among == AmongOthers {
		at.in("among").report("Missing tag", `Without a tag, a rule counts the job's own tasks, so "others" leaves none. Add a tag.`)
	}
}

func (at place) cardinality(rule Cardinality) {
	at.neighbours(rule.Neighbours)
	if at.in("min").between(rule.Min, 0, maxCount) && rule.Max != nil {
		at.in("max").between(*rule.Max, rule.Min, maxCount)
	}
}

// condition reports whether there is a condition, and it is valid.
func (at place) condition(condition *Condition) bool {
	return condition != nil && at.check("Invalid condition", condition.Validate())
}

func (at place) placements(names []PlacementName) {
	for _, name := range names {
		refers(at.in("placement"), PlacementBlock, name, at.spec.Placements)
	}
}

func checkAttributeCount(attributes Attributes) error {
	if len(attributes) > maxNodeAttributes {
		return fmt.Errorf("there are %d attributes, and the limit is %d", len(attributes), maxNodeAttributes)
	}
	return nil
}

func checkAttribute(name AttributeName, value string) error {
	if name == NameAttribute || name == PoolAttribute || name == SimulatedAttribute {
		return fmt.Errorf("the attribute %q is set by clusterctl and cannot be declared: choose another name", name)
	}
	if err := checkAttributeName(name); err != nil {
		return err
	}
	if err := checkText(value, maxTextBytes); err != nil {
		return fmt.Errorf("in the attribute %q, %w", name, err)
	}
	return nil
}

func checkAttributes(attributes Attributes) error {
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if err := checkAttribute(name, attributes[name]); err != nil {
			return err
		}
	}
	return checkAttributeCount(attributes)
}
