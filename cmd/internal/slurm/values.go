package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// maxCount bounds every number of nodes, tasks, CPUs or GPUs, so that their products cannot overflow.
const maxCount = 1_000_000

func parseNumber(text string) (int, error) {
	number, err := strconv.ParseUint(text, 10, 32)
	if err != nil || number > maxCount {
		return 0, fmt.Errorf("it must be a whole number, up to %d", maxCount)
	}
	return int(number), nil
}

func parseCount(text string) (int, error) {
	number, err := parseNumber(text)
	if err == nil && number == 0 {
		return 0, errors.New("it must be above 0")
	}
	return number, err
}

// parseNodeCount returns the least of a range such as "2-4", which is all that the job needs.
func parseNodeCount(text string) (int, error) {
	least, most, isRange := strings.Cut(text, "-")
	count, err := parseCount(least)
	if isRange {
		if limit, limitErr := parseCount(most); limitErr != nil || limit < count {
			return 0, errors.New("write a number of nodes, or a range such as 2-4")
		}
	}
	return count, err
}

// parseMemory reads MiB, or a number with K, M, G or T.
func parseMemory(text string) (schema.Quantity, error) {
	unit := strings.TrimSuffix(strings.ToUpper(strings.TrimLeft(text, "0123456789")), "B")
	shift, isUnit := map[string]int{"K": 10, "": 20, "M": 20, "G": 30, "T": 40}[unit]
	number, err := strconv.ParseInt(text[:len(text)-len(strings.TrimLeft(text, "0123456789"))], 10, 64)
	if !isUnit || err != nil || number > 1<<(50-shift) {
		return 0, errors.New("write a whole number of MiB, or one with K, M, G or T, such as 32G")
	}
	return schema.Quantity(number << shift), nil
}

// formatMemory is as in "32G" or "1500M".
func formatMemory(bytes schema.Quantity) string {
	if bytes > 0 && bytes%(1<<30) == 0 {
		return fmt.Sprintf("%dG", bytes>>30)
	}
	return fmt.Sprintf("%dM", bytes>>20)
}

// gpuRequest is some GPUs, perhaps of a type.
type gpuRequest struct {
	kind  string
	count int
}

// parseGPUs reads "2" or "a100:2".
func parseGPUs(text string) (request gpuRequest, err error) {
	if strings.Contains(text, ",") {
		return request, errors.New("a job's GPUs are all of one type")
	}
	kind, count, hasKind := strings.Cut(text, ":")
	if !hasKind {
		kind, count = "", text
	}
	request.kind = kind
	request.count, err = parseNumber(count)
	return request, err
}

// parseGres reads "gpu", "gpu:2", "gpu:a100", "gpu:a100:2" or "none".
func parseGres(text string) (gpuRequest, error) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(text, "gres:"), "gres/"), ":")
	switch isNumber := strings.Trim(rest, "0123456789") == ""; {
	case text == "", strings.EqualFold(text, "none"):
		return gpuRequest{}, nil
	case name != "gpu":
		return gpuRequest{}, errors.New("the only generic resource is gpu")
	case rest == "" || !isNumber && !strings.ContainsAny(rest, ":,"):
		return gpuRequest{kind: rest, count: 1}, nil
	default:
		return parseGPUs(rest)
	}
}

// parseArray reads a list of indexes such as "0-99:2,200", and perhaps "%8" for how many may run at once.
func parseArray(text string) (indexes schema.IndexSet, atOnce int, err error) {
	list, limit, isLimited := strings.Cut(strings.NewReplacer("[", "", "]", "").Replace(text), "%")
	if isLimited {
		atOnce, err = parseNumber(limit)
	}
	if err == nil {
		indexes, err = schema.ParseIndexSet(list)
	}
	return indexes, atOnce, err
}

// warning is the value of --signal.
type warning struct {
	signal schema.Signal
	notice schema.Duration
	// isForScript says that the batch script gets it, and no step.
	isForScript bool
}

// parseWarning reads "USR1", "B:USR1@60" or "10@60".
func parseWarning(text string) (parsed warning, err error) {
	if flags, rest, hasFlags := strings.Cut(text, ":"); hasFlags {
		if flags = strings.ToUpper(flags); strings.Trim(flags, "BR") != "" {
			return parsed, errors.New("write it as USR1@60, or B:USR1@60")
		}
		text, parsed.isForScript = rest, strings.Contains(flags, "B")
	}
	name, notice, hasNotice := strings.Cut(text, "@")
	seconds := 60
	if hasNotice {
		seconds, err = parseNumber(notice)
	}
	parsed.notice = schema.Duration(time.Duration(max(seconds, 1)) * time.Second)
	if err == nil {
		parsed.signal, err = schema.ParseSignal(name)
	}
	return parsed, err
}

func parseNice(text string) (int, error) {
	nice, err := strconv.ParseInt(cmp.Or(text, "100"), 10, 30)
	if err != nil {
		return 0, errors.New("it must be a whole number")
	}
	return int(nice), nil
}
