package reconcile

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// PlanForViewer is Plan for someone who may not know the live secrets, and so must not learn whether
// they equal the desired ones. Each object with such a value is listed as one that may change.
//
// It is listed among the changes, so that no reader of a plan, however old, takes it for empty.
func PlanForViewer(live Live, request api.PlanRequest) (api.Plan, error) {
	assumed := assumeSecretsUnchanged(live.Snapshot.Spec, request.Spec)
	plan, err := Plan(assumed.appliedTo(live), request)
	if err != nil || len(assumed.paths) == 0 {
		return plan, err
	}
	plan.Basis.EnvAssumed = true
	objects, known := request.Spec.Objects(), len(plan.ResourceChanges)
	addresses := schema.SortedAddresses(assumed.paths)
	for _, address := range addresses {
		if address.Type == schema.OutputBlock {
			markOutputUncompared(&plan, schema.OutputName(address.Name), assumed.paths[address])
			continue
		}
		index, found := slices.BinarySearchFunc(plan.ResourceChanges[:known], address, compareToAddress)
		if !found {
			same := change{address: address, before: objects[address], after: objects[address]}
			described, err := same.hidden(assumed.spec, request.Spec).describe()
			if err != nil {
				return api.Plan{}, err
			}
			index = len(plan.ResourceChanges)
			plan.ResourceChanges = append(plan.ResourceChanges, described)
		}
		markUncompared(&plan.ResourceChanges[index], assumed.paths[address])
	}
	slices.SortFunc(plan.ResourceChanges, func(a, b api.ResourceChange) int { return compareToAddress(a, addressOf(b.Type, b.Name)) })
	plan.Warnings = append(plan.Warnings, api.Warning{
		Address: addresses[0].String(),
		Message: "a viewer's plan compares no value that a viewer may not see, and its impact leaves out what a new one does: plan with a planner's token",
	})
	return plan, nil
}

func compareToAddress(resource api.ResourceChange, address schema.Address) int {
	return addressOf(resource.Type, resource.Name).Compare(address)
}

// appliedTo returns the state of a cluster as it would be if the assumption were true.
func (a assumption) appliedTo(live Live) Live {
	live.Snapshot.Spec = a.spec
	live.Snapshot.Jobs = slices.Clone(live.Snapshot.Jobs)
	for index := range live.Snapshot.Jobs {
		run := &live.Snapshot.Jobs[index]
		if block, isDeclared := a.spec.Jobs[run.Name]; isDeclared && live.Runs[run.Name].ID == run.ID {
			assumed := *run.Spec
			assumed.Command, assumed.Env, assumed.Description = block.Command, block.Env, block.Description
			assumed.Roles, assumed.Ready = block.Roles, block.Ready
			run.Spec = &assumed
		}
	}
	return live
}

func markUncompared(resource *api.ResourceChange, paths []string) {
	described := &resource.Change
	described.Uncompared = paths
	reason := "cannot compare " + listed(paths)
	if resource.MayBeReplaced() {
		reason = "may be replaced: " + reason
	}
	if described.Reason != "" {
		reason = described.Reason + "; " + reason
	}
	described.Reason = reason
}

func markOutputUncompared(plan *api.Plan, name schema.OutputName, paths []string) {
	if plan.OutputChanges == nil {
		plan.OutputChanges = map[schema.OutputName]api.OutputChange{}
	}
	described, found := plan.OutputChanges[name]
	if !found {
		described = api.OutputChange{Actions: []api.Action{api.Update}, BeforeSensitive: true, AfterSensitive: true, Arguments: []api.ArgumentChange{}}
	}
	described.Uncompared = paths
	plan.OutputChanges[name] = described
}
