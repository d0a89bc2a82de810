package gpuset_test

import (
	"math/bits"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/gpuset"
	"github.com/clusterctl/clusterctl/schema"
)

// readDGX1 returns the matrix that nvidia-smi prints on a DGX-1, as links and as the
// worth that this test gives each.
func readDGX1(t *testing.T) (*gpuset.Topology, [8][8]int) {
	text, err := os.ReadFile("../../../../../shared/data/dgx1-v100.txt")
	if err != nil {
		t.Skipf("needs the DGX-1 matrix beside the checkout: %v", err)
	}
	links := map[string]schema.Link{"SYS": schema.LinkAcrossSockets, "NV1": schema.LinkNVLink, "NV2": schema.LinkNVLink + 1}
	worths := map[string]int{"SYS": 10, "NV1": 100, "NV2": 200}
	topology, worth := &gpuset.Topology{NUMANodes: []int{0, 0, 0, 0, 1, 1, 1, 1}}, [8][8]int{}
	for row, line := range strings.Split(string(text), "\n")[1:9] {
		topology.Links = append(topology.Links, make([]schema.Link, 8))
		for column, cell := range strings.Fields(line)[1:9] {
			topology.Links[row][column], worth[row][column] = links[cell], worths[cell]
		}
	}
	return topology, worth
}

func members(mask uint) (gpus []int) {
	for ; mask != 0; mask &= mask - 1 {
		gpus = append(gpus, bits.TrailingZeros(mask))
	}
	return gpus
}

func TestChoiceOnDGX1EqualsBruteForce(t *testing.T) {
	topology, worth := readDGX1(t)
	sum := func(mask uint) (total int) {
		for _, a := range members(mask) {
			for _, b := range members(mask) {
				total += worth[a][b]
			}
		}
		return total
	}
	ranks := map[schema.GPUSelection]func(set, free uint) []int{
		schema.SelectByTopology: func(set, free uint) []int { return append([]int{-sum(set), -sum(free &^ set)}, members(set)...) },
		schema.SelectSpread:     func(set, _ uint) []int { return append([]int{sum(set)}, members(set)...) },
		schema.SelectByIndex:    func(set, _ uint) []int { return members(set) },
	}
	for selection, rank := range ranks {
		for free := uint(1); free < 256; free++ {
			best := map[int]uint{}
			for set := free; set > 0; set = (set - 1) & free {
				if count := bits.OnesCount(set); best[count] == 0 || slices.Compare(rank(set, free), rank(best[count], free)) < 0 {
					best[count] = set
				}
			}
			for count, want := range best {
				if got := topology.Choose(members(free), count, selection, schema.AnyLink); !slices.Equal(got, members(want)) {
					t.Errorf("%s: %d of %v: got %v, want %v", selection, count, members(free), got, members(want))
				}
			}
		}
	}
}

func islands(gpus, size int) *gpuset.Topology {
	topology := &gpuset.Topology{}
	for row := range gpus {
		topology.NUMANodes = append(topology.NUMANodes, row/(2*size))
		topology.Links = append(topology.Links, slices.Repeat([]schema.Link{schema.LinkAcrossSockets}, gpus))
		for column := row / size * size; column < (row/size+1)*size; column++ {
			topology.Links[row][column] = schema.LinkNVLink
		}
	}
	return topology
}

func TestChoose(t *testing.T) {
	for name, test := range map[string]struct {
		topology *gpuset.Topology
		free     uint
		count    int
		link     schema.GPULink
		want     []int
	}{
		"keeps a whole island free":   {islands(8, 4), 0b0111_1111, 2, schema.AnyLink, []int{4, 5}},
		"no island is large enough":   {islands(8, 4), 0b0111_0111, 4, schema.NVLinkOnly, nil},
		"one NUMA node":               {islands(8, 2), 0b1110_0011, 3, schema.SameNUMA, []int{5, 6, 7}},
		"unknown links are no NVLink": {&gpuset.Topology{NUMANodes: []int{-1, -1}}, 0b11, 2, schema.NVLinkOnly, nil},
		"too few":                     {islands(8, 4), 0b1, 2, schema.AnyLink, nil},
		"too many sets to try":        {islands(64, 8), 1<<64 - 1 - 0x0101_0101_0001_0101, 8, schema.NVLinkOnly, members(0xFF << 24)},
	} {
		if got := test.topology.Choose(members(test.free), test.count, schema.SelectByTopology, test.link); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
