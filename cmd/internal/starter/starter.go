// Package starter drafts a first configuration for the nodes that a cluster has.
package starter

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

const opening = `# "clusterctl plan" shows what this file would change, and "clusterctl apply" changes it.

cluster {
  # Once a name is applied, a configuration with another name is refused.
  # name = "lab"

  default_queue = queue.default
}

`

const (
	poolsComment = `# Nodes register themselves. A pool says how some of them are used, and a plan
# reports each node that has less than its pool expects.
`
	examplePool = `# node_pool "a100" {
#   match  = strcontains(node.gpu_model, "A100")
#   expect = { gpu = 8 }
# }

`
)

// The jobs of a cluster that declares no queue are in "default", so a queue of that name keeps them.
const queuesAndJob = `# A queue may borrow what is idle, and gives it back when another needs its guarantee.
queue "default" {
  guarantee = "40%%"
}

queue "research" {
  guarantee = "60%%"
}

# A declared job starts when it is applied. For one that is not kept here, use "clusterctl run".
# job "hello" {
#   queue     = queue.research
#   command   = ["echo", "hello"]
#   resources = { %s }
# }
`

// Configuration returns a file that fits the nodes, of which there may be none.
func Configuration(nodes []api.Node) (string, error) {
	pools, request := "", "cpu = 0.5"
	taken := map[schema.PoolName]bool{}
	for _, model := range gpuModels(nodes) {
		pool, err := model.pool(freeName(model.name, taken))
		if err != nil {
			return "", err
		}
		pools, request = pools+pool+"\n", "gpu = 1"
	}
	return opening + poolsComment + cmp.Or(pools, examplePool) + fmt.Sprintf(queuesAndJob, request), nil
}

// gpuModel is the nodes that report one model of GPU.
type gpuModel struct {
	name string
	// hosts are those that are not lost, and have GPUs.
	hosts      []schema.HostPattern
	fewestGPUs int
}

func gpuModels(nodes []api.Node) []gpuModel {
	models := map[string]gpuModel{}
	for _, node := range nodes {
		name, gpus := node.Attributes[schema.GPUModelAttribute], countGPUs(node)
		model, known := models[name]
		if !known || gpus < model.fewestGPUs {
			model.name, model.fewestGPUs = name, gpus
		}
		if gpus > 0 && node.State != schema.NodeLost {
			model.hosts = append(model.hosts, schema.HostPattern(node.Name))
		}
		models[name] = model
	}
	maps.DeleteFunc(models, func(name string, model gpuModel) bool { return name == "" || len(model.hosts) == 0 })
	return slices.SortedFunc(maps.Values(models), func(a, b gpuModel) int { return cmp.Compare(a.name, b.name) })
}

func countGPUs(node api.Node) (count int) {
	for _, device := range node.Devices {
		if device.Type == schema.GPU {
			count++
		}
	}
	return count
}

// pool returns the block of the model's pool. It names the hosts if no condition can spell the model.
func (m gpuModel) pool(name schema.PoolName) (string, error) {
	write := func(pool schema.NodePool) (string, error) {
		pool.Expect = schema.Amount{schema.GPU: schema.Quantity(m.fewestGPUs) * schema.Whole}
		spec := schema.NewSpec()
		spec.NodePools = map[schema.PoolName]schema.NodePool{name: pool}
		spec.Canonicalize()
		source, err := config.Write(spec)
		return string(source), err
	}
	source, err := write(schema.NodePool{Match: &schema.Condition{
		Operator: schema.Equal, Attribute: schema.GPUModelAttribute, Operands: []schema.Operand{{Kind: schema.TextOperand, Text: m.name}},
	}})
	if err != nil {
		return write(schema.NodePool{Hosts: m.hosts})
	}
	return source, nil
}

const maxNameBytes = 40

var notInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^a-z0-9]+`) })

// freeName makes of a model a name that node_pool.NAME can refer to, and takes it.
func freeName(model string, taken map[schema.PoolName]bool) schema.PoolName {
	stem := notInName().ReplaceAllString(strings.ToLower(model), "-")
	stem = strings.Trim(stem[:min(len(stem), maxNameBytes)], "-")
	if stem == "" || stem[0] <= '9' {
		stem = strings.TrimSuffix("gpu-"+stem, "-")
	}
	name := schema.PoolName(stem)
	for number := 2; taken[name]; number++ {
		name = schema.PoolName(fmt.Sprintf("%s-%d", stem, number))
	}
	taken[name] = true
	return name
}
