package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func jobWithRoles() JobSpec {
	job := NewJobSpec()
	job.Command, job.Env = []string{"train", "--key=1"}, Environment{"A": "job", "B": "job"}
	job.Resources = Amount{CPU: 2 * Whole, GPU: Whole}
	job.Roles = map[RoleName]Role{
		"actor":  {Replicas: 3, Env: Environment{"B": "actor"}},
		"head":   {Replicas: 1, Leader: true, Command: []string{"serve", "--key=2"}, Resources: Amount{GPU: 0, Memory: 0}},
		"worker": {Replicas: 2, Resources: Amount{GPU: 4 * Whole}, Ports: map[PortName]PortRequest{"http": {}}},
	}
	return job
}

func TestRolesAreNumberedFromTheLeaderAndInheritFromTheJob(t *testing.T) {
	written := jobWithRoles()
	if problems := NewSpec().ValidateJob("", &written); len(problems) > 0 {
		t.Fatal(problems)
	}
	job := NewSpec().CanonicalJob(written)
	var got []string
	for _, group := range job.TaskGroups() {
		got = append(got, fmt.Sprint(group.Role, " ", group.First, "+", group.Count, " ", group.Spec.Command[0], " ", group.Spec.Env, " ", group.Spec.Resources))
		for task := group.First; group.Has(task); task++ {
			if !reflect.DeepEqual(job.GroupOf(task), group) {
				t.Errorf("task %d is of %+v, want %s", task, job.GroupOf(task), group.Role)
			}
		}
	}
	want := []string{
		"head 0+1 serve map[A:job B:job] 2 cpu",
		"actor 1+3 train map[A:job B:actor] 2 cpu, 1 gpu",
		"worker 4+2 train map[A:job B:job] 2 cpu, 4 gpu",
	}
	if !slices.Equal(got, want) || job.Replicas != 6 || job.Leaders() != 1 {
		t.Errorf("%d tasks with %d leaders in %q, want %q", job.Replicas, job.Leaders(), got, want)
	}
	if problems := NewSpec().ValidateJob("", &job); len(problems) > 0 || !reflect.DeepEqual(NewSpec().CanonicalJob(job), job) {
		t.Errorf("the canonical job is not final: %v", problems)
	}
}

func TestMistakesInRolesAndNodes(t *testing.T) {
	edit := func(job *JobSpec, name RoleName, change func(*Role)) {
		role := job.Roles[name]
		role.Replicas = max(role.Replicas, 1)
		change(&role)
		job.Roles[name] = role
	}
	for want, spoil := range map[string]func(*JobSpec){
		"role.actor.command: Missing command": func(job *JobSpec) { job.Command = nil },
		"role.worker.leader: Two leaders":     func(job *JobSpec) { edit(job, "worker", func(role *Role) { role.Leader = true }) },
		"role.a.b: Invalid name":              func(job *JobSpec) { edit(job, "a.b", func(*Role) {}) },
		"role.7: Invalid name":                func(job *JobSpec) { edit(job, "7", func(*Role) {}) },
		"role.a_b: Role names collide":        func(job *JobSpec) { edit(job, "a-b", func(*Role) {}); edit(job, "a_b", func(*Role) {}) },
		"role.actor.replicas: ":               func(job *JobSpec) { edit(job, "actor", func(role *Role) { role.Replicas = 0 }) },
		"role: Too many tasks":                func(job *JobSpec) { edit(job, "actor", func(role *Role) { role.Replicas = maxReplicas }) },
		"role.actor.env.CLUSTERCTL_ROLE: Reserved": func(job *JobSpec) {
			edit(job, "actor", func(role *Role) { role.Env = Environment{"CLUSTERCTL_ROLE": "x"} })
		},
		"role.actor.resources.gpu: Request too large": func(job *JobSpec) {
			edit(job, "actor", func(role *Role) { role.Resources = Amount{GPU: 5 * Whole} })
		},
		"role.worker.port.http.number: Ports collide": func(job *JobSpec) {
			job.Ports = map[PortName]PortRequest{"admin": {Number: 80}}
			edit(job, "worker", func(role *Role) { role.Ports = map[PortName]PortRequest{"http": {Number: 80}} })
		},
		"replicas: Replicas do not match":      func(job *JobSpec) { job.Replicas = 2 },
		"gang: Not a gang":                     func(job *JobSpec) { job.Gang = false },
		"max_parallel: max_parallel on a gang": func(job *JobSpec) { job.MaxParallel = 2 },
		"nodes: nodes with roles":              func(job *JobSpec) { job.Nodes = 2 },
		"nodes: ":                              func(job *JobSpec) { job.Roles, job.Nodes = nil, -1 },
		"gpu_indexes: gpu_indexes with roles":  func(job *JobSpec) { job.GPUIndexes = []int{0} },
		"launcher: Argument without effect":    func(job *JobSpec) { job.Launcher = true },
	} {
		spec, job := NewSpec(), jobWithRoles()
		spec.Cluster.MaxRequest = Amount{GPU: 4 * Whole}
		spoil(&job)
		problems := spec.ValidateJob("", &job)
		if !slices.ContainsFunc(problems, func(p Problem) bool { return strings.HasPrefix(p.Argument+": "+p.Summary, want) }) {
			t.Errorf("got %v, want %q", problems, want)
		}
	}
}

func TestMaxReplicasCountsAllRoles(t *testing.T) {
	spec := NewSpec()
	spec.Cluster.MaxReplicas = 5
	if job := spec.CanonicalJob(jobWithRoles()); spec.Admit(&job) == nil {
		t.Error("6 tasks were admitted")
	}
}

func TestMpirunOnNodesIsALauncher(t *testing.T) {
	for command, want := range map[string]bool{"mpirun": true, "/opt/mpi/bin/mpiexec": true, "torchrun": false} {
		job := NewJobSpec()
		job.Command = []string{command, "./program"}
		if NewSpec().CanonicalJob(job).Launcher {
			t.Errorf("%s is a launcher without nodes", command)
		}
		job.Nodes = 3
		if job = NewSpec().CanonicalJob(job); job.Launcher != want || job.Replicas != 3 {
			t.Errorf("%s: launcher is %t, with %d tasks", command, job.Launcher, job.Replicas)
		}
	}
}

func TestARolesSecretsAreHiddenLikeItsJobs(t *testing.T) {
	job := jobWithRoles()
	for what, shown := range map[string]Object{"hidden": Hide(job, []SensitiveArgument{SensitiveCommand}), "exported": job.Without(Private)} {
		if text := fmt.Sprint(shown); strings.Contains(text, "--key") || strings.Contains(text, "B:actor") {
			t.Errorf("%s, the job is %s", what, text)
		}
	}
	if !reflect.DeepEqual(job, jobWithRoles()) {
		t.Error("the job itself was changed")
	}
}
