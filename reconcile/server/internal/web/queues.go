package web

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// queue is a queue with what it borrows, and with a share of every partition that it or a queue below it may use.
type queue struct {
	api.Queue
	Borrowed   schema.Amount    `json:"borrowed"`
	Partitions []partitionShare `json:"partitions"`
}

type partitionShare struct {
	api.PartitionShare
	Borrowed schema.Amount `json:"borrowed"`
}

// newQueues returns each queue before its children, and siblings in natural order.
func newQueues(all []api.Queue) []queue {
	children := map[schema.QueueName][]api.Queue{}
	for _, each := range all {
		children[each.Parent] = append(children[each.Parent], each)
	}
	return queuesBelow("", children)
}

func queuesBelow(parent schema.QueueName, children map[schema.QueueName][]api.Queue) []queue {
	queues := []queue{}
	slices.SortFunc(children[parent], func(a, b api.Queue) int { return compareNaturally(a.Name, b.Name) })
	for _, child := range children[parent] {
		below := queuesBelow(child.Name, children)
		queues = append(queues, queue{child, borrowed(child.Share), partitionsOf(child, below)})
		queues = append(queues, below...)
	}
	return queues
}

// partitionsOf adds up the children's shares of each partition for which the queue has no block of its own.
func partitionsOf(parent api.Queue, below []queue) []partitionShare {
	shares := map[schema.PoolName]partitionShare{}
	for _, child := range below {
		if child.Parent != parent.Name {
			continue
		}
		for _, part := range child.Partitions {
			sum := shares[part.Pool]
			sum.Pool, sum.Guarantee, sum.Limit = part.Pool, schema.Amount{}, schema.Amount{}
			sum.Used, sum.Pending, sum.Borrowed = plus(sum.Used, part.Used), plus(sum.Pending, part.Pending), plus(sum.Borrowed, part.Borrowed)
			shares[part.Pool] = sum
		}
	}
	for _, own := range parent.Partitions {
		shares[own.Pool] = partitionShare{own, borrowed(own.Share)}
	}
	ordered := slices.AppendSeq([]partitionShare{}, maps.Values(shares))
	slices.SortFunc(ordered, func(a, b partitionShare) int { return compareNaturally(a.Pool, b.Pool) })
	return ordered
}

func plus(a, b schema.Amount) schema.Amount {
	sum := schema.Amount{}
	maps.Copy(sum, a)
	for resource, quantity := range b {
		sum[resource] += quantity
	}
	return sum
}

// borrowed returns the part of a queue's use that no guarantee of its own covers. With no guarantee that is all
// of it. Otherwise a resource that the guarantee leaves out, such as a GPU task's memory, goes with those that it names.
func borrowed(share api.Share) schema.Amount {
	if len(share.Guarantee) == 0 {
		return share.Used
	}
	beyond := schema.Amount{}
	for resource, guarantee := range share.Guarantee {
		beyond[resource] = max(0, share.Used[resource]-guarantee)
	}
	// A type's guarantee stands in place of gpu for the GPUs of that type.
	var ofGuaranteedTypes, beyondTypes schema.Quantity
	hasGPUs := share.Guarantee[schema.GPU] > 0
	for resource := range share.Guarantee {
		if resource.IsTyped() {
			hasGPUs = true
			ofGuaranteedTypes += share.Used[resource]
			beyondTypes += beyond[resource]
		}
	}
	if !hasGPUs {
		return beyond
	}
	beyondAll := max(0, share.Used[schema.GPU]-share.Guarantee[schema.GPU])
	beyond[schema.GPU] = beyondTypes + min(share.Used[schema.GPU]-ofGuaranteedTypes, beyondAll)
	for resource, used := range share.Used {
		if resource.IsTyped() && share.Guarantee[resource] == 0 {
			beyond[resource] = min(used, beyondAll)
		}
	}
	return beyond
}
