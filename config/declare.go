package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/clusterctl/clusterctl/schema"
)

// kind is one type of block that declares objects, with the blocks of that type.
type kind struct {
	decode func(*body, *schema.Spec)
	// unlabelled kinds have no name, and referable ones can be the root of a reference.
	unlabelled, referable bool

	byLabel map[string]*declaration
	// unexpanded blocks may still add to names.
	unexpanded []*declaration
	names      map[string]bool
	// incomplete is set if a mistake hides some of the names.
	incomplete bool
	// failed holds the arguments that could not be read in some object of the kind.
	failed map[string]bool
}

func newKinds() map[schema.BlockType]*kind {
	kinds := map[schema.BlockType]*kind{
		schema.ClusterBlock:    {decode: decodeCluster, unlabelled: true},
		schema.MovedBlock:      {decode: decodeMoved, unlabelled: true},
		schema.NodeBlock:       {decode: decodeNode},
		schema.DeviceTypeBlock: {decode: decodeDeviceType, referable: true},
		schema.GPUPolicyBlock:  {decode: decodeGPUPolicy, referable: true},
		schema.PortRangeBlock:  {decode: decodePortRange, referable: true},
		schema.NodePoolBlock:   {decode: decodeNodePool, referable: true},
		schema.PlacementBlock:  {decode: decodePlacement, referable: true},
		schema.QueueBlock:      {decode: decodeQueue, referable: true},
		schema.JobBlock:        {decode: decodeJob, referable: true},
	}
	for _, each := range kinds {
		each.byLabel, each.names, each.failed = map[string]*declaration{}, map[string]bool{}, map[string]bool{}
	}
	return kinds
}

// declaration is a block that declares one object, or any number under for_each.
type declaration struct {
	// Its value is what a reference to the block gives: a name, or the names by key.
	lazy
	kind    schema.BlockType
	block   *hclsyntax.Block
	objects []*object
}

// forEach returns the for_each argument, or nil.
func (d *declaration) forEach() *hclsyntax.Attribute {
	if d.kind == schema.ClusterBlock {
		return nil
	}
	return d.block.Body.Attributes["for_each"]
}

type local struct {
	lazy
	attribute *hclsyntax.Attribute
}

// declareAll takes the blocks of one file. Its content is nil if it could not be parsed.
func (l *loader) declareAll(content *hclsyntax.Body) {
	if content == nil {
		l.partial = true
		return
	}
	for _, attribute := range content.Attributes {
		l.mistake(attribute.NameRange, "Argument outside a block",
			"A configuration holds only blocks. Move %.80q into one or, if it sets a variable, into a file named *.vars.hcl.", attribute.Name)
	}
	for _, block := range content.Blocks {
		switch blockType := schema.BlockType(block.Type); {
		case block.Type == "variable":
			l.declareVariable(block)
		case block.Type == "locals":
			l.declareLocals(block)
		case l.kinds[blockType] == nil:
			l.refuseBlockType(block)
		case l.jobsOnly && blockType != schema.JobBlock:
			l.mistake(block.TypeRange, "Not a job", "A file that is submitted holds only job, variable and locals blocks. Use apply for a %s block.", block.Type)
		default:
			l.declareObjects(blockType, block)
		}
	}
}

func (l *loader) refuseBlockType(block *hclsyntax.Block) {
	known := []string{"locals", "variable"}
	for name := range l.kinds {
		known = append(known, string(name))
	}
	meant, found := schema.Nearest(block.Type, slices.Values(known))
	l.mistake(block.TypeRange, "Unknown block type", "There is no block type %.80q. %s", block.Type, remedy(meant, "The types", known))
	if meantKind := l.kinds[schema.BlockType(meant)]; meantKind != nil {
		meantKind.incomplete = true
	} else if found {
		l.partial = true
	}
}

// hasLabels reports whether a block has its name, if it is to have one, and no other label.
func (l *loader) hasLabels(block *hclsyntax.Block, named bool) bool {
	switch {
	case named && len(block.Labels) != 1:
		l.mistake(block.DefRange(), "Wrong labels", `A %s block has one name, as in %s "NAME" { ... }.`, block.Type, block.Type)
	case !named && len(block.Labels) != 0:
		l.mistake(block.LabelRanges[0], "Wrong labels", "A %s block has no label. Remove it.", block.Type)
	default:
		return true
	}
	return false
}

func (l *loader) declareObjects(blockType schema.BlockType, block *hclsyntax.Block) {
	ofKind := l.kinds[blockType]
	if !l.hasLabels(block, !ofKind.unlabelled) {
		ofKind.incomplete = true
		return
	}
	address := schema.Address{Type: blockType}
	if !ofKind.unlabelled {
		address.Name = block.Labels[0]
	}
	declared := &declaration{lazy: lazy{name: address.String()}, kind: blockType, block: block}
	if first := ofKind.byLabel[address.Name]; first == nil {
		ofKind.byLabel[address.Name] = declared
	} else if blockType != schema.MovedBlock {
		l.refuseDuplicate(block.DefRange(), address.String(), first.block.DefRange())
		// A block that stands for no object still has its arguments' names checked.
		declared.state, ofKind.incomplete = failed, ofKind.incomplete || declared.forEach() != nil
	}
	l.declarations, ofKind.unexpanded = append(l.declarations, declared), append(ofKind.unexpanded, declared)
}

func (l *loader) refuseDuplicate(at hcl.Range, name string, first hcl.Range) {
	l.mistake(at, "Declared twice", "%.300s is already declared on %s. Rename or remove one of the two.", name, position(first))
}

func (l *loader) declareLocals(block *hclsyntax.Block) {
	l.hasLabels(block, false)
	for _, nested := range block.Body.Blocks {
		l.partial = true
		l.mistake(nested.TypeRange, "Block among locals", "A local is set with an equals sign: write %.80s = { ... }.", nested.Type)
	}
	for name, attribute := range block.Body.Attributes {
		if first := l.locals[name]; first != nil {
			l.refuseDuplicate(attribute.NameRange, first.name, first.attribute.NameRange)
		} else {
			l.locals[name] = &local{lazy{name: "local." + name}, attribute}
		}
	}
}

// inOrder returns the arguments of a body as they are written.
func inOrder(content *hclsyntax.Body) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(content.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	})
}
