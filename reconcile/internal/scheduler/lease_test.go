package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

var firstAttempt = schema.AttemptID{Job: 1, Number: 1}

func withOneTask(t *testing.T) *scenario {
	s := &scenario{world: newWorld(t)}
	s.play("> nodes n\n> submit train: time_limit = \"1h\"")
	return s
}

func TestReportsWithoutNewsCostNothing(t *testing.T) {
	s := withOneTask(t)
	for _, folder := range []string{"/work", ""} {
		s.Observed(firstAttempt, 5, folder)
		s.schedule()
		if got := s.stored[1].Tasks[0].Attempt; got.Frozen != 5 || got.Folder != folder {
			t.Errorf("stored %s and %q, want 5ns and %q", got.Frozen, got.Folder, folder)
		}
	}
	s.Observed(firstAttempt, 5, "")
	status, _ := s.Node("n")
	status.Node.Silent = true
	s.SetNode(s.now, status.Node)
	if changes, _ := s.TakeChanges(); len(changes) > 0 || s.HasWork(s.now.Add(2*time.Hour)) {
		t.Errorf("there is something to store (%v) or to schedule", changes)
	}
}

func TestOnlyTheVeryAttemptIsReinstated(t *testing.T) {
	s := withOneTask(t)
	s.play("> nodes n lost")
	s.setNodes([]string{"n", "other"})
	for name, reported := range map[schema.NodeName]map[schema.AttemptID]time.Time{
		"other":   {firstAttempt: epoch},
		"unknown": {firstAttempt: epoch},
		"n":       {firstAttempt: epoch.Add(-time.Second), {Job: 1, Number: 2}: epoch, {Job: 1, Task: -1}: epoch, {Job: 1, Task: 1}: epoch, {Job: 2}: epoch},
	} {
		if ids := s.Reinstate(s.now, map[schema.NodeName]scheduler.Reported{name: reported}); ids != nil {
			t.Errorf("node %s got %v back", name, ids)
		}
	}
	if ids := s.Reinstate(s.now, map[schema.NodeName]scheduler.Reported{"n": {firstAttempt: epoch}}); !slices.Equal(ids, []schema.AttemptID{firstAttempt}) {
		t.Errorf("reinstated %v", ids)
	}
}

// An attempt whose start was never heard of has not been charged at its node's loss, so its charge must not begin at its return.
func TestOnlyAStartedAttemptIsChargedFromItsReturn(t *testing.T) {
	for _, hasStarted := range []bool{false, true} {
		s := withOneTask(t)
		if hasStarted {
			s.Started(firstAttempt, s.now)
		}
		s.play("> after 1m\n> nodes n lost\n> back n")
		if attempt := s.Job(1).Tasks[0].Attempt; attempt.Number != 1 || attempt.ReinstatedAt.IsZero() == hasStarted {
			t.Errorf("started: %t; attempt %d counts as reinstated at %s", hasStarted, attempt.Number, attempt.ReinstatedAt)
		}
	}
}
