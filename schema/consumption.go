package schema

// Consumption is what an attempt used over its whole life. Nil means unknown.
type Consumption struct {
	CPUSeconds *float64 `json:"cpu_seconds,omitempty"`
	// PeakMemory is in bytes, without the file cache that the kernel would drop first.
	PeakMemory *Quantity `json:"peak_memory,omitempty"`
	// GPUUtilization is the mean over its time and its GPUs, from 0 to 1. PeakGPUMemory is that of
	// its fullest GPU, in bytes. Both are of whole GPUs, and so include the tasks that shared one.
	GPUUtilization *float64  `json:"gpu_utilization,omitempty"`
	PeakGPUMemory  *Quantity `json:"peak_gpu_memory,omitempty"`
}

// IsPossible reports whether every figure is within its range.
func (c Consumption) IsPossible() bool {
	return !isNegative(c.CPUSeconds) && !isNegative(c.PeakMemory) && !isNegative(c.PeakGPUMemory) &&
		!isNegative(c.GPUUtilization) && (c.GPUUtilization == nil || *c.GPUUtilization <= 1)
}

func isNegative[Number float64 | Quantity](number *Number) bool { return number != nil && *number < 0 }
