package schema

import "slices"

// Feature is something that an agent does for its tasks, and that the agents of some earlier
// release do not. A job that needs a feature goes only to nodes that have it. A default that
// rests on one is left out where it is missing.
type Feature string

// The features. A name is never used again for something else.
const (
	FeatureLeases        Feature = "leases"
	FeatureOrderedStop   Feature = "ordered_stop"
	FeatureInheritance   Feature = "inheritance"
	FeatureEnvReferences Feature = "env_references"
	FeatureFrameworks    Feature = "frameworks"
	FeatureRoles         Feature = "roles"
	FeatureContainment   Feature = "containment"
	FeatureSignals       Feature = "signals"
	FeatureTaskToken     Feature = "task_token"
	FeatureInput         Feature = "input"
	FeatureStreams       Feature = "streams"
	FeatureOutputFiles   Feature = "output_files"
	FeatureLogOptions    Feature = "log_options"
	FeatureReadiness     Feature = "readiness"
	FeatureIdleGPU       Feature = "idle_gpu"
	FeatureImages        Feature = "images"
)

// featureInfo describes a feature by what happens on a node that lacks it.
type featureInfo struct {
	feature Feature
	without string
}

var features = []featureInfo{
	{FeatureLeases, "a task is not frozen when the node is cut off, so it may run twice"},
	{FeatureOrderedStop, "a stop signals every process of a task at once"},
	{FeatureInheritance, "a job gets neither the umask nor the copy of its script from the submit, and with an env_file only its PATH"},
	{FeatureEnvReferences, "a job with $(NAME) in its env is not placed here"},
	{FeatureFrameworks, "CUDA_VISIBLE_DEVICES holds UUIDs, a job of one task gets no MASTER_PORT, and a gang's tasks cannot open each other's GPUs"},
	{FeatureRoles, "a job with roles or nodes is not placed here"},
	{FeatureContainment, "a task can use up the node's processes or disk"},
	{FeatureSignals, "a task gets no CLUSTERCTL_DEADLINE and cannot be sent a signal, and a job with stop_signal or warn is not placed here"},
	{FeatureTaskToken, "a task gets no token, and a job with can_submit is not placed here"},
	{FeatureOutputFiles, "a job with an output or error file is not placed here"},
	{FeatureLogOptions, "logs takes neither --tail nor --timestamps"},
	{FeatureReadiness, "a service with a ready block is not placed here"},
	{FeatureIdleGPU, "a queue's idle_gpu block flags and evicts no task"},
	{FeatureImages, "a job with an image is not placed here"},
	{FeatureInput, "a job from run -i or run -t is not placed here"},
	{FeatureStreams, "exec and forward cannot reach a task"},
}

// Features returns all that this release has.
func Features() []Feature {
	all := make([]Feature, len(features))
	for index, info := range features {
		all[index] = info.feature
	}
	return all
}

// Without says what happens on a node that lacks the feature.
func (f Feature) Without() string {
	for _, info := range features {
		if info.feature == f {
			return info.without
		}
	}
	return "it lacks " + string(f)
}

// Has reports whether the node's agent has a feature, and can use it on that machine.
func (n *Node) Has(feature Feature) bool {
	return n.knows(feature) && (feature != FeatureImages || n.NoImages == "")
}

func (n *Node) knows(feature Feature) bool {
	return n.Simulated || slices.Contains(n.Features, feature)
}

// Lacks returns the features of this release that the node's agent is too old for.
func (n *Node) Lacks() []Feature { return slices.DeleteFunc(Features(), n.knows) }

// Need is a feature without which an argument that a job's user wrote would be ignored.
type Need struct {
	Feature Feature
	// Argument is that argument, in words for a reason.
	Argument string
}

// Needs returns what a node must have to run the job.
func (j *JobSpec) Needs() []Need {
	needs := j.checkpointNeeds()
	if j.Output != "" || j.Error != "" {
		needs = append(needs, Need{FeatureOutputFiles, "output or error"})
	}
	if j.HasImage() {
		needs = append(needs, Need{FeatureImages, "image"})
	}
	if j.Input != "" {
		needs = append(needs, Need{FeatureInput, "input"})
	}
	if j.OnLost == FreezeOnLost {
		needs = append(needs, Need{FeatureLeases, `on_lost = "freeze"`})
	}
	if j.Ready != nil {
		needs = append(needs, Need{FeatureReadiness, "ready"})
	}
	if j.CanSubmit {
		needs = append(needs, Need{FeatureTaskToken, "can_submit"})
	}
	if len(j.Roles) > 0 || j.Nodes > 0 {
		needs = append(needs, Need{FeatureRoles, "role or nodes"})
	}
	if j.HasEnvReferences() {
		needs = append(needs, Need{FeatureEnvReferences, "$(NAME) in env"})
	}
	return needs
}
