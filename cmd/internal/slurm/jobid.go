package slurm

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/clusterctl/clusterctl/schema"
)

// memberBase is above every job's own id, and every index.
const memberBase = 10_000_000_000

// memberID returns the id of one task of an array. In Slurm each has a number of its own, and scripts name files by it.
// Its last digits depend on the job too, since programs derive a port from those.
func memberID(job schema.JobID, index int) string {
	return strconv.FormatUint(uint64(job)*memberBase+(uint64(index)+offsetOf(job))%memberBase, 10)
}

func offsetOf(job schema.JobID) uint64 { return uint64(job) * 101 % memberBase }

// selection is a job, or some tasks of an array.
type selection struct {
	job schema.JobID
	// members is empty for the whole job.
	members schema.IndexSet
}

// parseSelection reads "12", "12_3", "12_[1-5]", "12_*" or a memberID.
func parseSelection(text string) (chosen selection, _ error) {
	number, members, hasMembers := strings.Cut(text, "_")
	id, err := strconv.ParseUint(number, 10, 63)
	chosen.job = schema.JobID(id)
	switch {
	case err != nil:
	case hasMembers && members != "*":
		chosen.members, _, err = parseArray(members)
	case id >= memberBase:
		chosen.job = schema.JobID(id / memberBase)
		chosen.members, err = schema.ParseIndexSet(fmt.Sprint((id%memberBase + memberBase - offsetOf(chosen.job)) % memberBase))
	}
	if strings.Contains(text, ".") {
		return chosen, fmt.Errorf("%.40q names a step, and the cluster knows only whole jobs", text)
	}
	if err != nil || id == 0 {
		return chosen, fmt.Errorf("invalid job id %.40q", text)
	}
	return chosen, nil
}

// parseSelections reads several with commas between them.
func parseSelections(lists ...string) (all []selection, _ error) {
	for _, list := range lists {
		for _, text := range selectionPattern().FindAllString(list, -1) {
			chosen, err := parseSelection(text)
			if err != nil {
				return nil, err
			}
			all = append(all, chosen)
		}
	}
	return all, nil
}

var selectionPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\[[^\]]*\]|[^,\s])+`) })

// jobName returns the nearest name that a job can have. Filters go through it too, so they find the job by its original.
func jobName(text string) schema.JobName {
	name := strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-') {
			return r
		}
		return '_'
	}, text)
	if schema.CheckName(name[:min(len(name), 1)]) != nil {
		name = "job" + name
	}
	return schema.JobName(name[:min(len(name), schema.MaxNameBytes)])
}
