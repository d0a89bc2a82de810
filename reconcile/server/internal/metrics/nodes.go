package metrics

import (
	"slices"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

var nodeStates = []schema.NodeState{schema.NodeReady, schema.NodeDraining, schema.NodeDrained, schema.NodeLost}

type node struct {
	*scheduler.NodeReading
	usage  Usage
	labels labels
}

func (w *writer) writeNodes(c *Cluster) {
	nodes := make([]node, len(c.Nodes))
	for index := range nodes {
		reading := &c.Nodes[index]
		nodes[index] = node{reading, c.Usage[index], labels{label("node", reading.Machine.Node.Name)}}
	}
	each := func(name, help string, add func(*family, *node)) {
		w.gauge(name, help, func(f *family) {
			for index := range nodes {
				add(f, &nodes[index])
			}
		})
	}
	each("node_info", "Always 1. Its labels say where the node belongs.", func(f *family, n *node) {
		f.gauge(n.labels.with(label("pool", n.Machine.Pool), label("partition", n.Partition), label("gpu_type", n.Machine.GPUType),
			label("simulated", strconv.FormatBool(n.Machine.Node.Simulated))), 1)
	})
	each("node_state", "1 for the node's state.", func(f *family, n *node) { flagState(f, n.labels, nodeStates, n.State) })
	each("node_schedulable", "1 if the node takes new tasks.", func(f *family, n *node) { f.flag(n.labels, n.TakesWork) })
	each("node_tasks", "Tasks that hold room on the node.", func(f *family, n *node) { f.gauge(n.labels, float64(n.Tasks)) })
	each("node_failing_providers", "Sources of the node's hardware that fail.", func(f *family, n *node) {
		works := func(provider schema.ProviderStatus) bool { return provider.Error == "" }
		f.gauge(n.labels, float64(len(slices.DeleteFunc(slices.Clone(n.Machine.Node.Providers), works))))
	})
	each("node_used", "The measured use of the whole machine. In cores or bytes.", func(f *family, n *node) {
		for _, resource := range []schema.Resource{schema.CPU, schema.Memory} {
			if quantity, measured := n.usage.Machine()[resource]; measured {
				f.gauge(n.labels.with(label("resource", resource)), inUnits(resource, quantity))
			}
		}
	})
	w.writeNodeRoom(c.Resources, nodes)
	w.writeDevices(nodes)
}

func (w *writer) writeNodeRoom(resources vector.Axes, nodes []node) {
	holders := make([]holder[node], len(nodes))
	for index := range nodes {
		n := &nodes[index]
		holders[index] = holder[node]{n, byResource(n.labels, resources)}
		for axis, resource := range resources {
			isOfType := func(device schema.Device) bool { return device.Type == resource }
			if resource.IsTyped() || resource.IsDeviceType() && n.Allocated[axis] == 0 && !slices.ContainsFunc(n.Machine.Node.Devices, isOfType) {
				holders[index].byAxis[axis] = nil
			}
		}
	}
	room := amounts(w, resources, holders)
	room("node_capacity", "What the node offers under the configuration, or 0 if it is lost.", func(n *node) vector.Vector {
		if n.State == schema.NodeLost {
			return resources.Zero()
		}
		return n.Machine.Offered
	})
	room("node_allocated", "What tasks hold on the node.", func(n *node) vector.Vector { return n.Allocated })
	room("node_held", "Free room on the node that is kept for claims and holds.", func(n *node) vector.Vector { return n.Held })
	room("node_available", "Free room on the node that any task may take.", func(n *node) vector.Vector { return n.Available })
	room("node_waiting", "What the tasks with a claim or a hold on the node ask for.", func(n *node) vector.Vector { return n.Waiting })
}

type device struct {
	*schema.Device
	node     *node
	position int
	labels   labels
}

// devicesOf leaves out those of lost nodes, of which nothing is known.
func devicesOf(nodes []node) (devices []device) {
	for index := range nodes {
		n := &nodes[index]
		if n.State == schema.NodeLost {
			continue
		}
		for position := range n.Machine.Node.Devices {
			d := &n.Machine.Node.Devices[position]
			devices = append(devices, device{d, n, position, n.labels.with(label("resource", d.Type), label("index", strconv.Itoa(d.Index)), label("device", d.ID))})
		}
	}
	return devices
}

func (w *writer) writeDevices(nodes []node) {
	devices := devicesOf(nodes)
	each := func(name, help string, add func(*family, device)) {
		w.gauge(name, help, func(f *family) {
			for _, d := range devices {
				add(f, d)
			}
		})
	}
	each("device_faulty", "1 if the device is not healthy, or has a fault for which its policy excludes it.", func(f *family, d device) {
		f.flag(d.labels, d.node.Machine.Fault(*d.Device) != "")
	})
	each("device_excluded", "1 if the device is not handed out, for a fault or by the configuration.", func(f *family, d device) {
		f.flag(d.labels, d.node.Machine.Excluded[d.position] != "")
	})
	each("device_allocated_ratio", "The part of the device that tasks hold.", func(f *family, d device) {
		f.gauge(d.labels, float64(d.node.Devices[d.position])/float64(schema.Whole))
	})
	each("device_utilization_ratio", "How busy the device is, as measured.", func(f *family, d device) {
		if _, utilization := d.node.usage.Device(d.Device); utilization != nil {
			f.gauge(d.labels, *utilization)
		}
	})
	each("device_memory_used_bytes", "The device's memory that is in use, as measured.", func(f *family, d device) {
		if used, _ := d.node.usage.Device(d.Device); used != nil {
			f.gauge(d.labels, float64(*used))
		}
	})
}
