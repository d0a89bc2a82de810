package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// taskTokenClaim is the part of a task's token that says whose it is. A signature follows it.
const taskTokenClaim = api.TaskTokenPrefix + "%d_%d_%d_%d_"

// TaskKey signs tasks' tokens, so that none need be stored. All servers of a cluster derive the same.
type TaskKey [sha256.Size]byte

// NewTaskKey derives the key from a secret that the cluster's servers share.
func NewTaskKey(secret []byte) TaskKey { return TaskKey(sign(secret, "clusterctl task tokens")) }

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Placement names one attempt for good: a restored cluster may give an id out again, but at another time.
type Placement struct {
	ID schema.AttemptID
	// placedAt is in nanoseconds since 1970.
	placedAt int64
}

// Token returns the token of an attempt.
func (k TaskKey) Token(id schema.AttemptID, placedAt time.Time) api.Token {
	return k.tokenOf(Placement{id, placedAt.UnixNano()})
}

func (k TaskKey) tokenOf(p Placement) api.Token {
	const signatureBytes = 20
	claim := fmt.Sprintf(taskTokenClaim, uint64(p.ID.Job), p.ID.Task, p.ID.Number, p.placedAt)
	return api.Token(fmt.Sprintf("%s%x", claim, sign(k[:], claim)[:signatureBytes]))
}

// Verify returns the attempt that a token was made for, which may have ended since.
func (k TaskKey) Verify(secret api.Token) (p Placement, _ error) {
	// Sscanf would take the underscores for part of a number.
	claim := strings.ReplaceAll(strings.TrimPrefix(string(secret), api.TaskTokenPrefix), "_", " ")
	_, err := fmt.Sscan(claim, (*uint64)(&p.ID.Job), &p.ID.Task, &p.ID.Number, &p.placedAt)
	if err != nil || !hmac.Equal([]byte(secret), []byte(k.tokenOf(p))) {
		return Placement{}, api.Errorf(api.Unauthorized, "the server does not accept this task's token: it is mistyped, another cluster's, or from before the CA was replaced")
	}
	return p, nil
}

// runsIn reports whether the attempt is its task's newest, and has not ended. The job may be nil.
func (p Placement) runsIn(job *schema.Job) bool {
	if job == nil || p.ID.Task >= len(job.Tasks) {
		return false
	}
	attempt := &job.Tasks[p.ID.Task].Attempt
	return attempt.Number == p.ID.Number && attempt.PlacedAt.UnixNano() == p.placedAt && attempt.Exit == nil
}

func (p Placement) errEnded() error {
	return api.Errorf(api.Unauthorized, "this token was that of task %d of job %s, and has ended with attempt %d", p.ID.Task, p.ID.Job, p.ID.Number)
}
