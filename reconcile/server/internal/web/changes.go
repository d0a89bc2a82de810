package web

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// maxChangeLines bounds the objects and arguments of an answer, and maxValueLength each value.
	maxChangeLines = 2000
	maxValueLength = 1000
)

// Changes is how a version differs from the one before it.
type Changes struct {
	Objects []Change `json:"objects"`
	// IsCut says that there is more.
	IsCut bool `json:"cut,omitempty"`
}

// Change is the change to one block.
type Change struct {
	Address   string               `json:"address"`
	Actions   []api.Action         `json:"actions"`
	Arguments []api.ArgumentChange `json:"arguments"`
}

// Changes returns the answer of VersionRoute. It plans the version for an empty cluster that has the one before,
// so arguments are compared, written and hidden as in the plan that was applied.
func (c *Cache) Changes(ctx context.Context, source Source, caller auth.Caller, version schema.Version) (Changes, error) {
	c.comparing.Lock()
	defer c.comparing.Unlock()
	after, err := source.Spec(ctx, version)
	before := schema.NewSpec()
	if err == nil && version > 1 {
		before, err = source.Spec(ctx, version-1)
		if refusal, isRefusal := errors.AsType[*api.Error](err); isRefusal && refusal.Code == api.NotFound {
			err = api.Errorf(api.NotFound, "version %d has expired, so there is nothing to compare this one with", version-1)
		}
	}
	if err != nil {
		return Changes{}, err
	}
	empty := reconcile.Live{Snapshot: schema.Snapshot{Spec: before}, Now: time.Now(), NextJob: 1, OutOfTime: func() bool { return true }}
	plan, err := reconcile.Plan(empty, api.PlanRequest{Spec: after})
	if err != nil {
		return Changes{}, err
	}
	var objects []Change
	for _, each := range plan.ResourceChanges {
		objects = append(objects, Change{each.Address, each.Change.Actions, each.Change.Arguments})
	}
	for _, name := range slices.Sorted(maps.Keys(plan.OutputChanges)) {
		each := plan.OutputChanges[name]
		objects = append(objects, Change{outputPrefix + string(name), each.Actions, each.Arguments})
	}
	return shownChanges(caller, objects), nil
}

const outputPrefix = string(schema.OutputBlock) + "."

func shownChanges(caller auth.Caller, objects []Change) Changes {
	shown, left := Changes{Objects: []Change{}}, maxChangeLines
	for _, object := range objects {
		if left <= 0 {
			shown.IsCut = true
			break
		}
		shown.IsCut = len(object.Arguments) > left
		arguments := make([]api.ArgumentChange, min(len(object.Arguments), left))
		for index := range arguments {
			argument := object.Arguments[index]
			isHidden := !caller.Manages() && mayBeSecret(object.Address, argument.Path)
			argument.Before, argument.After = shownValue(argument.Before, isHidden), shownValue(argument.After, isHidden)
			arguments[index] = argument
		}
		shown.Objects = append(shown.Objects, Change{object.Address, object.Actions, arguments})
		left -= 1 + len(arguments)
	}
	return shown
}

// mayBeSecret covers all that any version could mark sensitive, since the mark may have come after these two.
// Those who can export an old version see such values there anyway.
func mayBeSecret(address, path string) bool {
	_, within := schema.CutRole(path)
	name := schema.SensitiveArgument(within)
	isValue := strings.HasPrefix(address, outputPrefix) && strings.HasPrefix(path, "value")
	return isValue || name == schema.SensitiveCommand || name == schema.SensitiveDescription || within == api.ReadyCommandPath
}

func shownValue(value string, isHidden bool) string {
	if isHidden && value != "" {
		return schema.Hidden
	}
	return shorten(value, maxValueLength)
}
