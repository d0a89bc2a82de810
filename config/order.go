package config

import (
	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/schema"
)

// readOrder reads what a job waits for.
func readOrder(b *body, job *schema.JobSpec) {
	for _, requirement := range schema.Requirements() {
		argument(b, string(requirement), job.References(requirement), asJobRefs)
	}
	argument(b, "begin", &job.Begin, asMoment)
}

func asMoment(g given) schema.Moment {
	moment, ok := parsed(g, "Invalid time", schema.ParseMoment)
	if !ok {
		return 0
	}
	return moment
}

// asJobRefs converts a list in which a block with for_each or count stands for all of its jobs.
func asJobRefs(g given) (references []schema.JobRef) {
	for element := range g.elements() {
		switch {
		case eval.IsSequence(element.value):
			references = append(references, listOf(asName[schema.JobRef])(element)...)
		case eval.IsMapping(element.value):
			for _, entry := range element.entries("jobs") {
				references = append(references, asName[schema.JobRef](entry))
			}
		default:
			references = append(references, asName[schema.JobRef](element))
		}
	}
	return references
}

// order writes what a job waits for.
func (d *draft) order(job *schema.JobSpec) {
	for _, requirement := range schema.Requirements() {
		setList(d, string(requirement), *job.References(requirement), referenceTo[schema.JobRef](schema.JobBlock))
	}
	set(d, "begin", job.Begin, 0, ofStringer)
}
