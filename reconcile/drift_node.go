package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// nodeDrift says where today's nodes differ from the trial's configuration.
func nodeDrift(trial *trial, declared declaredNodes) (found []deviation) {
	missing := maps.Clone(declared.by)
	for _, status := range trial.nodes() {
		name := status.Node.Name
		delete(missing, name)
		if !status.Node.Lost {
			found = append(found, hardwareDrift(status)...)
			found = append(found, providerDrift(status.Node)...)
		} else if declared.includes(status) {
			found = append(found, nodeDeviation(name, "lost", "is lost: it has been silent for longer than node_lost_after"))
		}
		if status.Suspicion != "" {
			found = append(found, nodeDeviation(name, "failures", "is suspect: "+status.Suspicion))
		}
		if drain := status.Node.Drain; drain != nil {
			found = append(found, nodeDeviation(name, "drain", describeDrain(drain)))
		}
	}
	for name, block := range missing {
		cause := "it is declared"
		if block.Type != schema.NodeBlock {
			cause = block.String() + " names it"
		}
		found = append(found, nodeDeviation(name, "missing", "is missing: "+cause+", and no node of that name has registered"))
	}
	return found
}

func nodeDeviation(name schema.NodeName, aspect, message string) deviation {
	return deviation{subject{addressOf(schema.NodeBlock, name), aspect}, message}
}

func providerDrift(node schema.Node) (found []deviation) {
	for _, provider := range node.Providers {
		if provider.Error != "" {
			found = append(found, nodeDeviation(node.Name, "provider "+provider.Name, describeFailure(provider)))
		}
	}
	return found
}

func describeFailure(provider schema.ProviderStatus) string {
	failure := strings.TrimSpace(provider.Error)
	switch provider.Name {
	case string(schema.HealthCheck):
		return fmt.Sprintf("fails its health check (%.500s): it takes no new task until that passes", failure)
	case string(schema.Epilog):
		return fmt.Sprintf("has a failing epilog (%.500s)", failure)
	case schema.AttributeScript:
		return fmt.Sprintf("has a failing provider, %s (%.300s): its attributes are dropped once they are a minute old", provider.Name, failure)
	default:
		return fmt.Sprintf("has a failing provider, %s (%.300s): its last good answer stands until it is mended on the node", provider.Name, failure)
	}
}

func describeDrain(drain *schema.Drain) string {
	text := fmt.Sprintf("was drained by %s at %s UTC", drain.By, drain.At.UTC().Format(time.DateTime))
	if drain.Reason != "" {
		text += ": " + drain.Reason
	}
	return text
}

// hardwareDrift has an entry for each resource that is short of expect, or has a device that is not healthy.
func hardwareDrift(status scheduler.NodeStatus) (found []deviation) {
	has, concerned := schema.Amount{}, schema.Amount{}
	maps.Copy(has, status.Node.Resources)
	maps.Copy(concerned, status.Expect)
	out := map[schema.Resource][]scheduler.DeviceStatus{}
	for _, device := range status.Devices {
		if kind := device.Device.Type; device.Excluded == "" {
			has[kind] += kind.Unit()
		} else {
			out[kind], concerned[kind] = append(out[kind], device), status.Expect[kind]
		}
	}
	for _, resource := range concerned.Resources() {
		message, devices := "has "+describeStock(resource, has[resource]), out[resource]
		if expected := status.Expect[resource]; has[resource] < expected {
			message += ", expected " + resource.Format(expected)
		} else if devices = slices.DeleteFunc(devices, func(d scheduler.DeviceStatus) bool { return !d.Faulty }); len(devices) == 0 {
			continue
		}
		if len(devices) > 0 {
			message += ": " + describeExcluded(resource, devices)
		}
		found = append(found, nodeDeviation(status.Node.Name, "resource "+string(resource), message))
	}
	return found
}

// describeStock rounds memory down, since a machine's is seldom a round number.
func describeStock(resource schema.Resource, has schema.Quantity) string {
	const gibibyte = 1 << 30
	switch {
	case resource == schema.Memory && has >= gibibyte:
		return strconv.FormatFloat(float64(has*10/gibibyte)/10, 'f', -1, 64) + "GiB memory"
	case resource == schema.Memory || resource == schema.CPU:
		return schema.Amount{resource: has}.String()
	default:
		return fmt.Sprintf("%s usable %s", resource.Format(has), resource)
	}
}

// describeExcluded names the devices that are out for the same reason together.
func describeExcluded(kind schema.Resource, devices []scheduler.DeviceStatus) string {
	var reasons []string
	indexes := map[string][]string{}
	for _, device := range devices {
		if indexes[device.Excluded] == nil {
			reasons = append(reasons, device.Excluded)
		}
		indexes[device.Excluded] = append(indexes[device.Excluded], strconv.Itoa(device.Device.Index))
	}
	noun := "device"
	if kind == schema.GPU {
		noun = "GPU"
	}
	clauses := make([]string, len(reasons))
	for position, reason := range reasons {
		format := "%s %s is excluded (%s)"
		if len(indexes[reason]) > 1 {
			format = "%ss %s are excluded (%s)"
		}
		clauses[position] = fmt.Sprintf(format, noun, listed(indexes[reason]), strings.TrimSpace(reason))
	}
	return listed(clauses)
}
