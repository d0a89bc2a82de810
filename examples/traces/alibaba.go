package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	wholeGPU = 1000
	// demandPercent is how much of the fleet's GPUs the packing experiment asks for.
	demandPercent = 130
)

// pod has its CPU and GPU in thousandths, its memory in MiB and its times in seconds.
type pod struct {
	name             string
	cpu, memory, gpu int
	// models are those that it accepts, joined by "|", or empty for any.
	models           string
	created, deleted int
}

type kind string

// kinds are what a packing experiment can favour.
var kinds = map[kind]func(pod) bool{
	"fractions": func(p pod) bool { return p.gpu%wholeGPU != 0 },
	"multi-gpu": func(p pod) bool { return p.gpu > wholeGPU },
	"cpu-only":  func(p pod) bool { return p.gpu == 0 },
}

func alibaba(nodesPath, podsPath string, seed uint64, favoured kind) (scenario, error) {
	if favoured != "" && (seed == 0 || kinds[favoured] == nil) {
		return scenario{}, errors.New("-favour needs -packing, and is fractions, multi-gpu or cpu-only")
	}
	capacity := 0
	fleet, nodesErr := readTable(nodesPath, func(r *row) []string {
		capacity += r.number("gpu") * wholeGPU
		return []string{r.name("sn"), thousandths(r.number("cpu_milli")), mebibytes(r.number("memory_mib")), r.text("gpu"), r.text("model")}
	})
	pods, err := readTable(podsPath, func(r *row) pod {
		return pod{
			r.name("name"), r.number("cpu_milli"), r.number("memory_mib"), r.number("num_gpu") * r.number("gpu_milli"),
			r.text("gpu_spec"), r.number("creation_time"), r.number("deletion_time"),
		}
	})
	if err = errors.Join(nodesErr, err); err == nil && seed != 0 {
		pods, err = drawPods(rand.New(rand.NewPCG(seed, 0)), pods, favoured, capacity*demandPercent/100)
	}
	s := scenario{
		configuration: "cluster {}\n",
		fleet:         append([][]string{{"name", "cpu", "memory", "gpu", "gpu_model"}}, fleet...),
		jobs:          [][]string{{"name", "cpu", "memory", "gpu", "require", "submit", "duration", "max_wait"}},
	}
	for index, p := range pods {
		name, timing := p.name, []string{strconv.Itoa(p.created), strconv.Itoa(max(p.deleted-p.created, 0)), ""}
		if seed != 0 { // One at a time, for ever, and now or never.
			name, timing = fmt.Sprint("pod-", index), []string{strconv.Itoa(index), "", "0s"}
		}
		s.jobs = append(s.jobs, append([]string{name, thousandths(p.cpu), mebibytes(p.memory), thousandths(p.gpu), p.condition()}, timing...))
	}
	return s, err
}

// drawPods shuffles the pods, and appends random copies until they ask for so many GPUs. With a
// favoured kind they are all random copies, and some are drawn from that kind alone.
func drawPods(random *rand.Rand, pods []pod, favoured kind, demand int) ([]pod, error) {
	var drawn []pod
	sources := [][]pod{pods}
	if favoured == "" {
		drawn = slices.Clone(pods)
		random.Shuffle(len(drawn), func(a, b int) { drawn[a], drawn[b] = drawn[b], drawn[a] })
	} else {
		ofKind := slices.DeleteFunc(slices.Clone(pods), func(p pod) bool { return !kinds[favoured](p) })
		sources = append(sources, ofKind, ofKind)
		if favoured == "cpu-only" { // With more of them, the fleet's CPUs run out long before its GPUs.
			sources = [][]pod{pods, pods, pods, ofKind}
		}
	}
	if len(sources[len(sources)-1]) == 0 || !slices.ContainsFunc(pods, func(p pod) bool { return p.gpu > 0 }) {
		return nil, errors.New("the trace has no pod that asks for a GPU, or none of the favoured kind")
	}
	for _, p := range drawn {
		demand -= p.gpu
	}
	for demand > 0 {
		source := sources[random.IntN(len(sources))]
		next := source[random.IntN(len(source))]
		drawn, demand = append(drawn, next), demand-next.gpu
	}
	return drawn, nil
}

func (p pod) condition() string {
	if p.models == "" {
		return ""
	}
	var quoted []string
	for _, model := range slices.Compact(slices.Sorted(strings.SplitSeq(p.models, "|"))) {
		quoted = append(quoted, schema.Quote(model))
	}
	return "contains([" + strings.Join(quoted, ", ") + "], node.gpu_model)"
}

func thousandths(number int) string { return strconv.FormatFloat(float64(number)/1000, 'f', -1, 64) }

func mebibytes(number int) string { return strconv.Itoa(number) + "MiB" }
