package inventory

import (
	"encoding/json"
	"slices"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

// keepsake is what outlasts the agent of a provider's last good answer. It stands in for a provider
// that fails from the start, so that the node stays in its pool and tasks are still denied the devices.
type keepsake struct {
	Attributes schema.Attributes `json:"attributes,omitempty"`
	Devices    []keptDevice      `json:"devices,omitempty"`
}

type keptDevice struct {
	Type  schema.Resource `json:"type"`
	ID    schema.DeviceID `json:"id"`
	Index int             `json:"index"`
	Files []string        `json:"files,omitempty"`
}

// kept returns what an earlier run has kept of a provider's answer, if that is sound.
func (i *Inventory) kept(m *member) providers.Facts {
	var kept map[string]keepsake
	if json.Unmarshal(i.options.Answers, &kept) != nil {
		return providers.Facts{}
	}
	facts := providers.Facts{Attributes: kept[m.name].Attributes}
	for _, device := range kept[m.name].Devices {
		facts.Devices = append(facts.Devices, providers.Device{MoreFiles: device.Files, Device: schema.Device{
			Type: device.Type, ID: device.ID, Index: device.Index, Reason: "its provider has failed since the agent started",
		}})
	}
	if (answer{Facts: facts}).check(i.options.Base.Name) != nil {
		return providers.Facts{}
	}
	return facts
}

// recall gives a provider that has never answered what an earlier run has kept.
func (i *Inventory) recall(m *member) {
	_ = i.accept(m.facts, answer{Facts: i.kept(m)}) // What does not fit beside the others is left out.
}

// keepAnswers stores the keepsakes if they have changed. After a failure, the next answer tries again.
func (i *Inventory) keepAnswers() {
	kept := map[string]keepsake{}
	for _, m := range i.members {
		one := keepsake{Attributes: m.facts.lastGood.Attributes}
		for _, device := range m.devices() {
			one.Devices = append(one.Devices, keptDevice{device.Type, device.ID, device.Index, filesOf(device)})
		}
		kept[m.name] = one
	}
	if encoded, err := json.Marshal(kept); err == nil && !slices.Equal(encoded, i.options.Answers) && i.options.SaveAnswers(encoded) == nil {
		i.options.Answers = encoded
	}
}
