package schema

// Placement is a placement block, or one of a job's constraint blocks.
type Placement struct {
	Description  string        `json:"description,omitempty"`
	Require      *Condition    `json:"require,omitempty"`
	Prefer       *Condition    `json:"prefer,omitempty"`
	Same         AttributeName `json:"same,omitempty"`
	Affinity     []Neighbours  `json:"affinity,omitempty"`
	AntiAffinity []Neighbours  `json:"anti_affinity,omitempty"`
	Cardinality  []Cardinality `json:"cardinality,omitempty"`
}

// Neighbours says which tasks a rule counts, and where.
type Neighbours struct {
	Description string `json:"description,omitempty"`
	// Tag, if empty, counts the job's own tasks.
	Tag Tag `json:"tag,omitempty"`
	// Scope is NodeScope, or the attribute whose value the tasks' nodes share.
	Scope AttributeName `json:"scope"`
	Among Among         `json:"among"`
}

// NodeScope counts the tasks on one node.
const NodeScope AttributeName = "node"

// Among says whose tasks a rule counts.
type Among string

// The sets of tasks that a rule can count.
const (
	AmongAll    Among = "all"
	AmongJob    Among = "job"
	AmongOthers Among = "others"
)

// Cardinality bounds the number of neighbours, not counting the task being placed.
type Cardinality struct {
	Neighbours
	Min int  `json:"min,omitempty"`
	Max *int `json:"max,omitempty"`
}
