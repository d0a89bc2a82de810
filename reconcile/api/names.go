package api

// NamesRoute takes prefix=TEXT, and answers with a sorted list of at most MaxNames names that start
// with it. {kind} is a NameKind. It stays quick on a large cluster, for completing what someone types.
const NamesRoute Route = "GET /v1/names/{kind}"

// MaxNames is how many names an answer holds.
const MaxNames = 10_000

// NameKind is a kind of thing that has names.
type NameKind string

// The kinds of names. A job is listed by its name, and by its id if it has none or the prefix is not empty.
const (
	JobNames       NameKind = "jobs"
	LiveJobNames   NameKind = "live-jobs"
	QueueNames     NameKind = "queues"
	LeafQueueNames NameKind = "leaf-queues"
	NodeNames      NameKind = "nodes"
	PoolNames      NameKind = "pools"
	PlacementNames NameKind = "placements"
	GPUTypeNames   NameKind = "gpu-types"
	OutputNames    NameKind = "outputs"
)
