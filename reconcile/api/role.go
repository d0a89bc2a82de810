package api

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// JobRole is one role of a job. Its tasks are the Replicas that start at FirstTask.
type JobRole struct {
	Name      schema.RoleName `json:"name"`
	FirstTask int             `json:"first_task"`
	Replicas  int             `json:"replicas"`
	Leader    bool            `json:"leader"`
	// Resources is what each of its tasks is charged.
	Resources schema.Amount `json:"resources"`
	// Command, ArgumentsHidden and Container are as in Job.
	Command         []string `json:"command"`
	ArgumentsHidden bool     `json:"arguments_hidden,omitempty"`
	Container
}

// TaskName returns a task's index or, in a job with roles, a name such as "worker.2".
func (j Job) TaskName(index int) string {
	for _, role := range j.Roles {
		if within := index - role.FirstTask; 0 <= within && within < role.Replicas {
			return fmt.Sprintf("%s.%d", role.Name, within)
		}
	}
	return strconv.Itoa(index)
}

// FindTask returns the index of the task that a user names: by its index, as "worker.2", or by
// the name of a role that has only that task.
func (j Job) FindTask(name string) (int, error) {
	if index, err := strconv.Atoi(name); err == nil {
		return index, nil
	}
	roleName, number, hasNumber := strings.Cut(name, ".")
	var known []string
	for _, role := range j.Roles {
		known = append(known, string(role.Name))
		if string(role.Name) != roleName {
			continue
		}
		if !hasNumber && role.Replicas == 1 {
			return role.FirstTask, nil
		}
		within, err := strconv.Atoi(number)
		if err != nil || within < 0 || within >= role.Replicas {
			return 0, fmt.Errorf("job %s has no task %.80q: name one from %s.0 to %[3]s.%d", j.ID, name, role.Name, role.Replicas-1)
		}
		return role.FirstTask + within, nil
	}
	if len(known) == 0 {
		return 0, fmt.Errorf("%.80q is no whole number, and job %s has no roles", name, j.ID)
	}
	return 0, fmt.Errorf("job %s has no role %.80q: it has %s", j.ID, roleName, strings.Join(known, ", "))
}
