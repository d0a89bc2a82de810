package schema

// Mix is the commonest requests for GPUs in a cluster. Packing keeps room usable for them.
// It never changes, and is replaced as jobs arrive.
type Mix struct {
	// Demands are ordered by weight, the highest first.
	Demands []Demand `json:"demands"`
	// Due is the first job whose arrival replaces the mix.
	Due JobID `json:"due"`
}

// Demand is one request of a Mix.
type Demand struct {
	// Resources is what one task asks for of CPU, memory and GPUs.
	Resources Amount `json:"resources"`
	// Pool and Require say which nodes it may use.
	Pool    PoolName    `json:"pool,omitempty"`
	Require []Condition `json:"require,omitempty"`
	// Weight is how common it is, next to the others.
	Weight int64 `json:"weight"`
}
