// Package explain says why a job waits. It asks the rules in policy, place and reserve, which are
// those that a pass has asked, and puts their causes into words. Reasons are worked out only when
// someone asks, so that waiting costs nothing.
package explain

import (
	"cmp"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/memo"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/reserve"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// Source is what explanations of one cluster are drawn from.
type Source struct {
	cluster *cluster.Cluster
	finder  *place.Finder
	holds   *reserve.Holds
	misfits memo.Map[*cluster.Class, misfitWords]
}

// misfitWords says why a class never fits, and where else it would.
type misfitWords struct {
	why   string
	pools []otherPool
}

// NewSource returns a source that is good for as long as the cluster is.
func NewSource(c *cluster.Cluster, finder *place.Finder, holds *reserve.Holds) *Source {
	return &Source{cluster: c, finder: finder, holds: holds}
}

// Explainer explains one moment. It is good until the cluster next changes.
type Explainer struct {
	source    *Source
	now       time.Time
	shortages map[shortageKey]schema.Reason
	evictions evictionSurvey
	surveyor  place.Surveyor
}

// shortageKey is a class, with the job if its own tasks or reservations bear on the shortage.
type shortageKey struct {
	class *cluster.Class
	job   *cluster.Job
	// asker is zero for a shortage of totals, which is the same for all.
	asker asker
}

// asker is all of a job, beyond its class, that a veto may look at.
type asker struct {
	user      schema.UserName
	isService bool
	// grace is set only with barred.
	barred calendar.Barred
	grace  schema.Duration
	isSet  bool
}

func askerOf(j *cluster.Job) asker {
	key := asker{user: j.Spec.User, isService: j.IsService, barred: j.Barred(), isSet: true}
	if key.barred != (calendar.Barred{}) {
		key.grace = j.Grace
	}
	return key
}

// At returns an explainer of the present state. A shortage that earlier, which may be nil, has
// worked out is not worked out again.
func (s *Source) At(now time.Time, earlier *Explainer) *Explainer {
	s.cluster.SetTime(now)
	s.cluster.Failures.SetTime(now)
	s.cluster.ResolveShares()
	if earlier != nil && earlier.source == s {
		return &Explainer{s, now, earlier.shortages, earlier.evictions, earlier.surveyor}
	}
	return &Explainer{s, now, map[shortageKey]schema.Reason{}, newEvictionSurvey(), s.finder.NewSurveyor()}
}

// maxNodesInExpiry keeps a flood of expiring jobs cheap: saying just what the nodes lack takes a look at each.
const maxNodesInExpiry = 256

// WhyExpired is the reason of a job that has never been placed.
func (s *Source) WhyExpired(now time.Time, j *cluster.Job) string {
	if len(j.Partition.Nodes) <= maxNodesInExpiry {
		reason, _ := s.At(now, nil).Reason(j.ID)
		return reason.Message
	}
	e := &Explainer{source: s, now: now}
	if reason := e.gateReason(j); reason.Code != "" {
		return reason.Message
	}
	if reason := e.reasonOfVariants(j, e.limitsReason); reason.Code != "" {
		return reason.Message
	}
	if j.Class.HasRoles() {
		return "the nodes that it may use have no room for all of its roles"
	}
	return "the nodes that it may use have no room for " + words.Count(j.Class.Tasks, "task") + " of " + j.Class.Charge.String()
}

// Hopeless says why a job could never start, even in an idle cluster of today's nodes, or returns "".
func (s *Source) Hopeless(j *cluster.Job) string {
	s.cluster.ResolveShares()
	if why := s.neverFits(j); why != "" {
		return words.Bounded(why)
	}
	if q := j.Queue.Nearest(func(q *cluster.Queue) bool { return q.MaxRunningJobs != nil && *q.MaxRunningJobs == 0 }); q != nil {
		return fmt.Sprintf("queue %s has a max_running_jobs of 0", q.Name)
	}
	if need, isSuch := j.NeedOfAllTypes(); isSuch && !policy.IsAboveLimits(j, need) {
		return ""
	}
	var whys []string
	for _, variant := range j.Variants() {
		why := cmp.Or(s.variantNeverFits(variant), s.outgrownLimit(variant))
		if why == "" {
			return ""
		}
		whys = append(whys, why)
	}
	return words.Bounded(joinVariants(j.Variants(), whys))
}

// outgrownLimit names a limit that a job's next placement is above all by itself, or returns "".
func (s *Source) outgrownLimit(j *cluster.Job) string {
	for _, limit := range limitsOf(s.cluster, j) {
		if limit.Need-limit.Margin > limit.Limit {
			return fmt.Sprintf("queue %s: needs %s, above its %s of %s", limit.Queue, words.Quantity(limit.Resource, limit.Need), limit.Kind, limit.Resource.Format(limit.Limit))
		}
	}
	return ""
}

// variantNeverFits says why the configuration, or today's nodes when empty, take no task of a variant, or returns "".
func (s *Source) variantNeverFits(j *cluster.Job) string {
	if j.Refusal != "" {
		return j.Refusal
	}
	misfit := s.finder.MisfitOf(j.Class)
	if misfit == place.NoMisfit {
		return ""
	}
	c := s.cluster
	found := s.misfits.Get(j.Class, c.Versions.Inventory, c.CacheItems(), func() misfitWords {
		return misfitWords{s.describeMisfit(j.Class, misfit), s.poolsThatFit(j.Class)}
	})
	return found.why + remarkOnPools(j, found.pools)
}

// Cohort is waiting jobs whose reasons have the same code, so that one can be asked for all.
type Cohort struct {
	Queue schema.QueueName
	Jobs  []schema.JobID
}

// CohortKey is all that an Explainer looks at.
type CohortKey struct {
	Class    *cluster.Class
	queue    *cluster.Queue
	refusal  string
	deferral schema.ReasonCode
	// These say who may use a part of a limit that is held, and are set only under a limit.
	timeLimit schema.Duration
	priority  int
	asker     asker
	// job is set only if it has a past or a reservation.
	job *cluster.Job
}

// CohortOf returns a key that is equal for the jobs of one cohort.
func CohortOf(c *cluster.Cluster, j *cluster.Job) CohortKey {
	key := CohortKey{Class: j.Class, queue: j.Queue, refusal: j.Refusal, deferral: deferralOf(j), asker: askerOf(j)}
	if policy.OutermostLimit(j) != nil {
		key.timeLimit, key.priority = j.TimeLimit, j.Spec.Priority
	}
	if len(j.Tasks) > 0 || j.Reservation != "" || j.Spec.Paused || c.Predecessor(j) != nil {
		key.job = j
	}
	return key
}

// CohortReason returns the code of a cohort's reason, and how many of its jobs that stands for.
// The cluster may have changed since the cohort was made: a job that no longer waits is passed over.
func (e *Explainer) CohortReason(cohort *Cohort) (code schema.ReasonCode, jobs int) {
	for passed, id := range cohort.Jobs {
		if reason, waits := e.Reason(id); waits {
			return reason.Code, len(cohort.Jobs) - passed
		}
	}
	return "", 0
}
