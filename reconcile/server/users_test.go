package server

import (
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestADisabledUserHasNoTokenAndStartsNoJob(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t, gpuNode("n1", 2))), t.Context()
	ann, bob := h.as(api.UserRole, "ann"), h.as(api.UserRole, "bob")
	h.as(api.JoinRole, "ann")
	ann.submit("runs", `, "resources": {"gpu": 1}`)
	bob.submit("other", `, "resources": {"gpu": 1}`)
	ann.submit("waits", `, "resources": {"gpu": 1}`)
	_, apply := h.plan(`"jobs": {"declared": {"command": ["true"], "user": "ann"}}`)

	result := must(h.DisableUser(ctx, api.DisableRequest{Name: "ann"}))(t)
	expect(t, [4]int{len(result.Revoked), len(result.Cancelled), result.Running, result.Waiting}, [4]int{1, 0, 1, 1})
	expectRefusal(t, errorOf(ann.Status(ctx)), api.Unauthorized, "")
	_, _, err := h.CreateToken(ctx, api.TokenGrant{Name: "ann", Role: api.ViewerRole}, 0)
	expectRefusal(t, err, api.Conflict, "user enable")
	expectRefusal(t, errorOf(h.DisableUser(ctx, api.DisableRequest{Name: "ada"})), api.Conflict, "your own name")
	must(h.Cancel(ctx, 2))(t)
	must(h.Apply(ctx, apply))(t)
	h = h.restart(unchanged)
	expect(t, h.states(), []string{"1 runs running", "2 other cancelled", "3 waits pending", "4 declared pending"})
	expect(t, h.job("waits").Reason, schema.ReasonUserDisabled)
	expect(t, must(h.DisabledUsers(ctx))(t)[0].By, "ada")

	expect(t, h.EnableUser(ctx, "ann"), nil)
	expect(t, h.states()[2:], []string{"3 waits running", "4 declared running"})
	expectRefusal(t, h.EnableUser(ctx, "ann"), api.NotFound, "no user")
	result = must(h.DisableUser(ctx, api.DisableRequest{Name: "ann", CancelJobs: true}))(t)
	expect(t, result, api.DisableResult{Revoked: []api.TokenInfo{}, Cancelled: []schema.JobID{1, 3}, Running: 1})
	expect(t, h.events(api.EventQuery{User: "ann", Limit: 6})[:2], []string{"user by ada of ann 0 : enabled", "user by ada of ann 0 : disabled"})
}
