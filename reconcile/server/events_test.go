package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// events has an entry such as "cancel by ada of ann 1 n1: message" for each event. It leaves out tokens' ids.
func (h *harness) events(query api.EventQuery) (lines []string) {
	h.t.Helper()
	for _, event := range must(h.Events(h.t.Context(), query))(h.t).Events {
		line := fmt.Sprintf("%s by %s of %s %s %s: %s", event.Kind, event.By, event.User, event.Job, event.Node, event.Message)
		if event.Kind == api.EventToken {
			line = line[:strings.Index(line, "ed ")+2]
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestEventsSayWhoDidWhat(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t, gpuNode("n1", 1))), t.Context()
	h.apply(`"queues": {"owner": {"guarantee": {"gpu": 1}}, "guest": {}}`)
	ann := h.as(api.UserRole, "ann")
	ann.submit("train", `, "queue": "guest", "resources": {"gpu": 1}`)
	h.submit("urgent", `, "queue": "owner", "user": "bob", "resources": {"gpu": 1}`)
	must(ann.Update(ctx, 1, api.UpdateRequest{Update: api.JobUpdate{Priority: new(-1), Paused: new(true)}}))(t)
	expectRefusal(t, errorOf(ann.Cancel(ctx, 2)), api.Forbidden, "")
	must(h.Cancel(ctx, 1))(t)
	must(h.Cancel(ctx, 1))(t)
	must(h.DrainNodes(ctx, api.DrainRequest{Nodes: []schema.NodeName{"n1"}, Reason: "fan"}))(t)
	must(h.Spec(ctx, 0))(t)
	h.backup()
	eventually(t, "the backup is on record", func() bool { return strings.HasPrefix(h.events(api.EventQuery{Limit: 1})[0], "backup") })
	viewer, operator := h.as(api.ViewerRole, "eve"), h.as(api.OperatorRole, "otto")

	all := []string{
		"apply by ada of 0 : version 1",
		"token by ada of ann 0 : created",
		"submit by ada of bob 2 :",
		"eviction by of ann 1 n1: owner takes back its guarantee for job urgent",
		"update by ann of ann 1 : priority -1, paused",
		"cancel by ada of ann 1 :",
		"end by of ann 1 n1: cancelled by ada",
		"drain by ada of 0 n1: fan",
		"export by ada of 0 : the live configuration",
		"backup by ada of 0 :",
		"token by ada of eve 0 : created",
		"token by ada of otto 0 : created",
	}
	some := func(indexes ...int) (lines []string) {
		for _, index := range indexes {
			lines = append(lines, all[index])
		}
		return lines
	}
	expect(t, ann.events(api.EventQuery{}), some(1, 3, 4, 5, 6))
	expect(t, ann.events(api.EventQuery{User: "bob"}), nil)
	expect(t, viewer.events(api.EventQuery{}), some(0, 2, 3, 4, 5, 6, 7))
	expect(t, operator.events(api.EventQuery{}), some(0, 2, 3, 4, 5, 6, 7, 8, 9))
	h = h.restart(unchanged)
	expect(t, h.events(api.EventQuery{}), all)
	expect(t, h.events(api.EventQuery{Job: "train"}), some(3, 4, 5, 6))
	expect(t, h.events(api.EventQuery{Job: "2"}), some(2))
	expect(t, h.events(api.EventQuery{Node: "n1", Limit: 2}), some(6, 7))
	expect(t, h.events(api.EventQuery{After: 4, Before: 7}), some(4, 5))
}

func TestAFollowerHearsOfItsOwnJobsEnd(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t)), t.Context()
	node, ann := h.join(gpuNode("n1", 1)), h.as(api.UserRole, "ann")
	ann.submit("train", "")
	last := must(ann.Events(ctx, api.EventQuery{}))(t).Last
	news := meanwhile(t, func() (api.EventPage, error) {
		return ann.Events(ctx, api.EventQuery{After: last, Mine: true, Wait: true})
	})
	must(h.Spec(ctx, 0))(t)
	id := node.sync().Assignments[0].ID
	node.sync(exited(id, schema.ExitMisplaced, 0))
	page := news()
	expect(t, [2]string{string(page.Events[0].Kind), string(page.Events[0].Node)}, [2]string{"fault", "n1"})
	id = node.sync().Assignments[0].ID
	node.sync(exited(id, schema.ExitOwn, 0))
	expect(t, ann.events(api.EventQuery{After: page.Last, Wait: true}), []string{"end by of ann 1 n1: succeeded"})
}

func TestManyEventsAreFoundInTheirPages(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.finishMany(4000)
	h = h.restart(unchanged)
	if trails := h.stored().Trails; len(trails.Acts.Pages) < 2 || len(trails.Jobs.Pages) < 2 {
		t.Fatalf("the trails have %d and %d pages", len(trails.Acts.Pages), len(trails.Jobs.Pages))
	}
	events := must(h.Events(t.Context(), api.EventQuery{}))(t).Events
	expect(t, len(events), 3*4000)
	for index, event := range events {
		if event.ID != api.EventID(index+1) {
			t.Fatalf("event number %d has the id %d", index+1, event.ID)
		}
	}
	expect(t, h.events(api.EventQuery{Job: "1501"}), []string{"submit by ada of ann 1501 :", "cancel by ada of ann 1501 :", "end by of ann 1501 : cancelled by ada"})
}

func TestEventsFollowANodeUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t)), t.Context()
	node := h.join(gpuNode("n1", 1))
	for _, failure := range []string{"exit 1", "exit 2", ""} {
		node.report.Node.Providers = []schema.ProviderStatus{{Name: string(schema.HealthCheck), Error: failure}}
		node.sync()
	}
	h.apply(`"cluster": {"node_lost_after": "1s"}`)
	eventually(t, "the node is lost", func() bool { return h.node("n1").State == schema.NodeLost })
	expect(t, h.RemoveNodes(ctx, api.RemoveRequest{Nodes: []schema.NodeName{"n1"}}), nil)
	expect(t, h.events(api.EventQuery{Node: "n1"}), []string{
		"node by of 0 n1: its health check fails: exit 1", "node by of 0 n1: its health check passes again", "node by of 0 n1: lost", "remove by ada of 0 n1:",
	})
}

func TestAFollowerHearsOfARestore(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t)), t.Context()
	h.apply(`"queues": {"a": {}}`)
	backup := h.backup()
	h.apply(`"queues": {"b": {}}`)
	h.apply(`"queues": {"c": {}}`)
	last := must(h.Events(ctx, api.EventQuery{}))(t).Last

	h = startFrom(t, backup)
	h.apply(`"queues": {"d": {}}`)
	expect(t, h.events(api.EventQuery{After: last}), []string{
		"restore by ada of 0 : the backup of " + backup.TakenAt.Format(time.DateTime) + " UTC, which lacks all later events",
		"apply by ada of 0 : version 2",
	})
	expect(t, h.events(api.EventQuery{})[0], "apply by ada of 0 : version 1")
}

func TestAnActThatChangesNothingLeavesNoEvent(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t)), t.Context()
	node := h.join(gpuNode("n1", 1))
	h.join(gpuNode("n2", 0))
	h.submit("sweep", `, "gang": false, "replicas": 3, "resources": {"gpu": 1}`)
	node.sync(running(node.sync().Assignments[0].ID))
	both := []schema.NodeName{"n1", "n2"}
	for _, request := range []api.DrainRequest{{Nodes: both[:1]}, {Nodes: both}, {Nodes: both[1:], Reason: "fan"}, {Nodes: both, Evict: true}} {
		must(h.DrainNodes(ctx, request))(t)
		must(h.DrainNodes(ctx, request))(t)
	}
	for range 2 {
		must(h.CancelTasks(ctx, 1, schema.NewIndexSet(0, 2)))(t)
		must(h.ResumeNodes(ctx, api.ResumeRequest{Nodes: both[1:]}))(t)
		must(h.ClearDevice(ctx, api.ClearRequest{Node: "n1", Device: "0"}))(t)
	}
	expect(t, h.events(api.EventQuery{User: "ada"}), []string{
		"drain by ada of 0 n1:", "drain by ada of 0 n2:", "drain by ada of 0 n2: fan", "drain by ada of 0 n1: with --evict",
		"eviction by of ada 1 n1: ada drained node n1", "cancel by ada of ada 1 : tasks 0,2", "resume by ada of 0 n2:",
	})
}

func TestAnEpilogThatWithholdsDevicesIsAFault(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 1))
	h.submit("train", `, "resources": {"gpu": 1}`)
	end := exited(node.sync().Assignments[0].ID, schema.ExitOwn, 0)
	end.Exit.EpilogFailed = true
	node.sync(end)
	expect(t, h.events(api.EventQuery{Node: "n1"}), []string{
		"fault by of ada 1 n1: the epilog failed, and the task's devices are out of use until it passes", "end by of ada 1 n1: succeeded",
	})
}
