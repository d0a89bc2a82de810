package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// maxListed is how many names a message lists before it counts the rest.
const maxListed = 20

func checkRequest(live *schema.Spec, request api.PlanRequest) error {
	if applied, desired := live.Cluster.Name, request.Spec.Cluster.Name; applied != "" && desired != applied {
		difference := "is for " + schema.Quote(desired)
		if desired == "" {
			difference = "sets no cluster.name"
		}
		return &api.Error{Code: api.Conflict, Message: fmt.Sprintf(
			"this is the cluster %s, and the configuration %s: check the server and the directory", schema.Quote(applied), difference)}
	}
	for _, name := range request.Replace {
		if _, declared := request.Spec.Jobs[name]; !declared {
			return &api.Error{Code: api.Invalid, Message: fmt.Sprintf("cannot replace %.300q: the configuration declares no such job", name)}
		}
	}
	return nil
}

// checkCluster refuses a configuration that the live jobs or the nodes rule out.
func checkCluster(jobs []schema.Job, trial *trial, changes []change, actions Actions) error {
	problems := slices.Concat(orphanedJobs(jobs, trial.desired, actions), contestedNodes(trial), unkeptReservations(trial, changes))
	if len(problems) == 0 {
		return nil
	}
	return &api.Error{Code: api.Conflict, Message: strings.Join(problems, "\n")}
}

// orphanedJobs describes each object that would be taken from under live jobs.
func orphanedJobs(jobs []schema.Job, desired *schema.Spec, actions Actions) []string {
	leaving := make(map[schema.JobID]bool, len(actions.Cancel))
	for _, cancellation := range actions.Cancel {
		leaving[cancellation.ID] = true
	}
	leaves := setOf(desired.Leaves())
	users := map[string][]string{}
	for index := range jobs {
		job := &jobs[index]
		spec := job.Spec
		if _, isUpdated := actions.Update[job.ID]; isUpdated {
			spec = new(actions.Update[job.ID])
		}
		if leaving[job.ID] || job.Declared && job.Verdict != "" {
			continue
		}
		for _, loss := range losses(spec, desired, leaves) {
			users[loss] = append(users[loss], describeJob(job))
		}
	}
	var problems []string
	for _, loss := range slices.Sorted(maps.Keys(users)) {
		remedy := "Wait for the end, or use `clusterctl cancel`"
		if strings.HasPrefix(loss, string(schema.QueueBlock)+".") {
			remedy = "Say where they go with a moved block, wait for their end, or use `clusterctl cancel`"
		}
		problems = append(problems, fmt.Sprintf("%s while it has %s: %s. %s",
			loss, counted(len(users[loss]), "live job"), listed(users[loss]), remedy))
	}
	return problems
}

// losses says what a job uses that the desired configuration does not offer.
func losses(job *schema.JobSpec, desired *schema.Spec, leaves map[schema.QueueName]bool) []string {
	var lost []string
	removed := func(block schema.BlockType, name string) {
		lost = append(lost, schema.Address{Type: block, Name: name}.String()+" cannot be removed")
	}
	switch _, declared := desired.Queues[job.Queue]; {
	case leaves[job.Queue]:
	case declared:
		lost = append(lost, fmt.Sprintf("queue.%s cannot be given children", job.Queue))
	default:
		removed(schema.QueueBlock, string(job.Queue))
	}
	for _, name := range job.Placements {
		if _, declared := desired.Placements[name]; !declared {
			removed(schema.PlacementBlock, string(name))
		}
	}
	for _, name := range job.GPUTypes {
		if _, declared := desired.GPUTypes[name]; !declared {
			removed(schema.GPUTypeBlock, string(name))
		}
	}
	if _, declared := desired.NodePools[job.Pool]; !declared && job.Pool != "" {
		removed(schema.NodePoolBlock, string(job.Pool))
	}
	asked := schema.Amount{}
	for _, group := range job.TaskGroups() {
		maps.Copy(asked, group.Spec.Resources)
	}
	for resource := range asked {
		if _, declared := desired.DeviceTypes[resource]; !declared && resource.IsDeviceType() {
			removed(schema.DeviceTypeBlock, string(resource))
		}
	}
	return lost
}

func describeJob(job *schema.Job) string {
	if job.Name == "" {
		return job.ID.String()
	}
	return fmt.Sprintf("%s (%s)", job.ID, job.Name)
}

// contestedNodes describes each set of pools that claim some nodes equally.
func contestedNodes(trial *trial) []string {
	if len(trial.desired.NodePools) < 2 {
		return nil
	}
	contested := map[string][]schema.NodeName{}
	for _, status := range trial.nodes() {
		if len(status.Rivals) > 0 && !status.Node.Lost {
			rivals := listed(status.Rivals)
			contested[rivals] = append(contested[rivals], status.Node.Name)
		}
	}
	var problems []string
	for _, rivals := range slices.Sorted(maps.Keys(contested)) {
		problems = append(problems, fmt.Sprintf("the node pools %s have an equal claim to %s: %s. Narrow their hosts or match",
			rivals, counted(len(contested[rivals]), "node"), listed(contested[rivals])))
	}
	return problems
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func listed[Name ~string](names []Name) string {
	var texts []string
	for _, name := range names[:min(len(names), maxListed)] {
		texts = append(texts, string(name))
	}
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(texts, ", "), len(names)-maxListed)
	}
	return strings.Join(texts, ", ")
}
