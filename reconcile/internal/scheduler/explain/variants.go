package explain

import (
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/schema"
)

// A job waits only if each of its variants does. Its reason names theirs, and leaves out those that never fit.

// neverFits says why no variant of a job could start on today's nodes if they were empty, or returns "".
func (s *Source) neverFits(j *cluster.Job) string {
	if _, isSuch := j.NeedOfAllTypes(); isSuch {
		return s.variantNeverFits(j)
	}
	var whys []string
	for _, variant := range j.Variants() {
		why := s.variantNeverFits(variant)
		if why == "" || variant == j {
			return why
		}
		whys = append(whys, why)
	}
	if why := s.variantNeverFits(j); why != "" {
		return why
	}
	return joinVariants(j.Variants(), whys)
}

// usableVariants returns those that could start on today's nodes if they were empty.
func (s *Source) usableVariants(j *cluster.Job) []*cluster.Job {
	return slices.DeleteFunc(slices.Clone(j.Variants()), func(variant *cluster.Job) bool { return s.variantNeverFits(variant) != "" })
}

// shownVariant returns what an explanation counts the nodes for: the job's only variant, or else the least that all ask for.
func (s *Source) shownVariant(j *cluster.Job) *cluster.Job {
	if usable := s.usableVariants(j); len(usable) == 1 {
		return usable[0]
	}
	return j
}

// reasonOfVariants has the code of the first variant that its limits could ever allow. It has none if one of them has none.
func (e *Explainer) reasonOfVariants(j *cluster.Job, reasonOf func(*cluster.Job) schema.Reason) (whole schema.Reason) {
	if j.CountVariants() == 1 {
		return reasonOf(j.Variants()[0])
	}
	variants := e.source.usableVariants(j)
	if allowed := slices.DeleteFunc(slices.Clone(variants), func(variant *cluster.Job) bool { return e.source.outgrownLimit(variant) != "" }); len(allowed) > 0 {
		variants = allowed
	}
	var messages []string
	for index, variant := range variants {
		reason := reasonOf(variant)
		if reason.Code == "" || reason.Code == schema.ReasonNoServer {
			return reason
		}
		if index == 0 {
			whole.Code = reason.Code
		}
		messages = append(messages, reason.Message)
	}
	whole.Message = joinVariants(variants, messages)
	return whole
}

// joinVariants says each of some variants' messages once.
func joinVariants(variants []*cluster.Job, messages []string) string {
	if len(slices.Compact(slices.Clone(messages))) == 1 {
		return messages[0]
	}
	parts := make([]string, len(messages))
	for index, message := range messages {
		parts[index] = "on " + variants[index].Describe() + ": " + message
	}
	return strings.Join(parts, "; ")
}
