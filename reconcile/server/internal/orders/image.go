package orders

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// addImage tells an attempt that has yet to start which container it runs in, and what it must wait for.
func addImage(assignment *protocol.Assignment, job *schema.Job) {
	assignment.AwaitsGang = job.AwaitsImages()
	image := job.Spec.GroupOf(assignment.ID.Task).Spec.Image
	if image == "" {
		return
	}
	assignment.Image, assignment.Digest, assignment.Mounts = image, job.DigestOf(image), job.Spec.Mounts
	assignment.AwaitsDigest = assignment.Digest == "" && job.Spec.Replicas > 1
}
