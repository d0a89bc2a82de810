package schema

import (
	"maps"
	"slices"
	"strings"
)

// GPUTypeName names a gpu_type block.
type GPUTypeName string

// GPUType is a gpu_type block. A node's GPUs all have one type: the first by name whose Match it meets.
type GPUType struct {
	Description string     `json:"description,omitempty"`
	Match       *Condition `json:"match,omitempty"`
}

// OtherGPUs is the type of the GPUs that no gpu_type block matches, in a cluster that has some.
const OtherGPUs GPUTypeName = "other"

// GPUTypeAttribute holds the type of a node's GPUs, in a cluster that declares types.
const GPUTypeAttribute AttributeName = "gpu_type"

const (
	typedPrefix = "gpu:"
	maxGPUTypes = 32
)

// Resource returns the resource that counts the GPUs of this type, such as "gpu:h100".
func (n GPUTypeName) Resource() Resource { return Resource(typedPrefix + n) }

// GPUType returns the type whose GPUs the resource counts, if it counts those of one type.
func (r Resource) GPUType() (GPUTypeName, bool) {
	name, isTyped := strings.CutPrefix(string(r), typedPrefix)
	return GPUTypeName(name), isTyped
}

// IsTyped reports whether the resource counts the GPUs of one type.
func (r Resource) IsTyped() bool { return strings.HasPrefix(string(r), typedPrefix) }

// GPUTypeNames returns the declared types by name, and then OtherGPUs. It is nil if none is declared.
func (s *Spec) GPUTypeNames() []GPUTypeName {
	if len(s.GPUTypes) == 0 {
		return nil
	}
	return append(slices.Sorted(maps.Keys(s.GPUTypes)), OtherGPUs)
}

// UsesGPUs reports whether any of the job's tasks gets a GPU, or a part of one.
func (j *JobSpec) UsesGPUs() bool {
	if len(j.Roles) == 0 {
		return j.GPUMemory > 0 || j.Resources[GPU] > 0 || len(j.GPUIndexes) > 0
	}
	return slices.ContainsFunc(j.TaskGroups(), func(group TaskGroup) bool { return group.Spec.Resources[GPU] > 0 })
}

// SizesItsGPU reports whether the job's part of a GPU follows from its gpu_memory and the card that it gets.
func (j *JobSpec) SizesItsGPU() bool {
	return j.GPUMemory > 0 && j.Resources[GPU] == 0 && len(j.GPUIndexes) == 0 && len(j.Roles) == 0
}

// PartOfCard returns the least part of a GPU with so much memory that has the job's gpu_memory.
func (j *JobSpec) PartOfCard(memory Quantity) Quantity {
	return (j.GPUMemory*Whole + memory - 1) / memory
}

func (v *validator) gpuTypes() {
	validateEach(v, GPUTypeBlock, v.spec.GPUTypes, func(at place, declared *GPUType) {
		at.in("description").text(declared.Description)
		if declared.Match == nil {
			at.in("match").report("Missing argument", `A gpu_type needs match, such as match = strcontains(node.gpu_model, "H100").`)
		}
		if match := at.in("match"); match.condition(declared.Match) && declared.Match.mentions(GPUTypeAttribute) {
			match.report("Invalid condition", "match decides a node's type, so it cannot use node.gpu_type. Test another attribute, such as node.gpu_model.")
		}
		if at.address.Name == string(OtherGPUs) {
			at.in("name").report("Invalid name", "%q stands for the GPUs that have no type. Choose another name.", OtherGPUs)
		}
	})
	if names := v.spec.GPUTypeNames(); len(v.spec.GPUTypes) > maxGPUTypes {
		v.at(GPUTypeBlock, string(names[maxGPUTypes])).report("Too many GPU types", "A cluster has at most %d GPU types, and this one has %d.", maxGPUTypes, len(v.spec.GPUTypes))
	}
}

// jobGPUs checks what a job asks of its GPUs beyond their number.
func (at place) jobGPUs(job *JobSpec) {
	for index, name := range job.GPUTypes {
		if refers(at.in("gpu_types"), GPUTypeBlock, name, at.spec.GPUTypes) && slices.Contains(job.GPUTypes[:index], name) {
			at.in("gpu_types").report("Type listed twice", "gpu_types has %q twice. List each type once, the best first.", name)
		}
	}
	if !at.in("gpu_memory").quantity(Memory, job.GPUMemory, maxGPUMemoryBytes) || len(job.Roles) > maxRoles {
		return
	}
	switch gpus := job.Resources[GPU]; {
	case len(job.GPUTypes) > 0 && !job.UsesGPUs():
		at.in("gpu_types").report("Argument without effect", "gpu_types says which GPUs the job takes, and it asks for none. Add gpu to resources, or leave gpu_types out.")
	case job.GPUMemory > 0 && !job.UsesGPUs():
		at.in("gpu_memory").report("Argument without effect", "With roles, gpu_memory is the least that each of their GPUs has, and no role asks for one.")
	case job.GPUMemory > 0 && gpus%Whole != 0:
		at.in("gpu_memory").report("Two fractions", "gpu_memory asks for the fraction that is enough on each card, so leave gpu out of resources. With whole GPUs, it is the least that each has.")
	}
}

const maxGPUMemoryBytes = 1 << 44
