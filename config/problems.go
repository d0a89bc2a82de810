package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/config/internal/syntax"
	"github.com/clusterctl/clusterctl/schema"
)

// cause is an argument of any object of a kind or, with no kind, of the problem's own object.
type cause struct {
	kind     schema.BlockType
	argument string
}

var (
	anyParent    = cause{schema.QueueBlock, "parent"}
	anyPartition = cause{schema.QueueBlock, "partition"}
	ownQueue     = cause{"", "queue"}
)

// causes lists, by a problem's summary, the arguments that can bring it about by being unreadable.
var causes = map[string][]cause{
	"Missing queue":                       {anyParent, {schema.ClusterBlock, "default_queue"}},
	"Queue not admitted to the partition": {anyParent, anyPartition, ownQueue},
	"Pool is no partition":                {{schema.NodePoolBlock, "partition"}},
	"Two pools take the remaining nodes":  {{schema.NodePoolBlock, "hosts"}, {schema.NodePoolBlock, "match"}},
	"Guarantee without a source":          {{schema.QueueBlock, "guarantee"}, anyPartition},
	"Guarantees do not add up":            {anyParent, anyPartition},
	"Nothing reserved":                    {{"", "resources"}, {"", "hosts"}, {"", "match"}},
	"Request too large":                   {ownQueue},
	"Time limit too long":                 {ownQueue},
	"max_parallel on a gang":              {{"", "gang"}},
	"Relative path":                       {{"", "workdir"}},
	"GPUs do not match":                   {{"", "gpu_indexes"}},
}

// reportProblems reports each problem at its argument, unless it only echoes another mistake.
func (l *loader) reportProblems(problems []schema.Problem) {
	for _, problem := range problems {
		instance := l.registry.objects[problem.Address]
		switch {
		case instance == nil:
			l.root.mistake(hcl.Range{Filename: problem.Address.String()}, problem.Summary, "%s", problem.Detail)
		case !l.isEcho(problem, instance):
			if instance.isSensitive(problem.Argument) {
				problem.Detail = eval.Hidden
			}
			l.diagnostics.add(instance.origin(), syntax.Mistake(instance.locate(problem.Argument), problem.Summary, "%s", problem.Detail))
		}
	}
}

func (l *loader) isEcho(problem schema.Problem, instance *object) bool {
	if instance.hasFailed(problem.Argument) {
		return true
	}
	if ofKind := l.registry.kinds[problem.Missing.Type]; ofKind != nil {
		return l.jobsOnly || l.registry.mayLack(ofKind)
	}
	return slices.ContainsFunc(causes[problem.Summary], func(possible cause) bool {
		if ofKind := l.registry.kinds[possible.kind]; ofKind != nil {
			return ofKind.failed[possible.argument] || l.registry.mayLack(ofKind)
		}
		return instance.hasFailed(possible.argument) || slices.ContainsFunc(instance.failed, func(failed string) bool { return isWithin(failed, possible.argument) })
	})
}

// locate returns the narrowest range for the argument at path: a key's entry, the argument's
// value, or the header of the block that lacks it.
func (o *object) locate(path string) hcl.Range {
	block := o.block
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		if nested := o.nested[path[:end]]; nested != nil {
			block, path = nested, strings.TrimPrefix(path[end:], ".")
			break
		}
	}
	name, key, _ := strings.Cut(path, ".")
	attribute := block.Body.Attributes[name]
	if attribute == nil {
		return block.DefRange()
	}
	if item, isWritten := writtenEntries(attribute.Expr)[key]; isWritten {
		return hcl.RangeBetween(item.KeyExpr.Range(), item.ValueExpr.Range())
	}
	return attribute.Expr.Range()
}
