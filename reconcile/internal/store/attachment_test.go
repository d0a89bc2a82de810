package store

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func TestAnEnvironmentThatTwoUsersSharedLeavesTheStoreReadable(t *testing.T) {
	var batch Batch
	var known Attachments
	var lastID schema.JobID
	submit := func(user schema.UserName, seed string) *schema.Job {
		lastID++
		job := &schema.Job{ID: lastID, Spec: &schema.JobSpec{User: user}}
		shell := &schema.Inheritance{Env: schema.Environment{"PATH": strings.Repeat("x", 100), "SEED": seed}}
		batch.Attach(&known, job, []Attachment{InheritanceAttachment(shell)})
		return job
	}
	for _, job := range []*schema.Job{submit("ann", "shared"), submit("bob", "shared")} {
		batch.Detach(&known, job)
	}
	submit("bob", "own")
	submit("bob", "shared")
	last := submit("ann", "new")

	var loaded Attachments
	if err := loaded.load(batch.writes, slices.Sorted(maps.Keys(batch.writes))); err != nil {
		t.Fatal(err)
	}
	if got := loaded.ByDigest[known.ByJob[last.ID].Digests[0]].Inherited.Env; !maps.Equal(got, last.Inherited.Env) {
		t.Errorf("the environment came back as %v", got)
	}
}
