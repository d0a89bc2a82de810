package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/claim"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	protocolVersion = 1
	maxNotes        = 10
)

// step is a plugin's one argument.
type step string

const (
	describeStep step = "describe"
	listStep     step = "list"
	watchStep    step = "watch"
	prepareStep  step = "prepare"
	releaseStep  step = "release"
)

type request struct {
	Protocol int             `json:"protocol"`
	Task     string          `json:"task,omitempty"`
	Devices  []requestDevice `json:"devices,omitempty"`
}

type requestDevice struct {
	ID    schema.DeviceID `json:"id"`
	Index int             `json:"index"`
	Path  string          `json:"path,omitempty"`
}

func encodeRequest(task *providers.Task) []byte {
	message := request{Protocol: protocolVersion}
	if task != nil {
		message.Task = task.ID.String()
		for _, device := range task.Devices {
			message.Devices = append(message.Devices, requestDevice{device.ID, device.Index, device.Path})
		}
	}
	line, _ := json.Marshal(message) // Numbers and strings always encode.
	return append(line, '\n')
}

// decode refuses a key that it does not know, which is most likely a misspelt one.
func decode[Answer any](output []byte) (Answer, error) {
	var answer Answer
	if !json.Valid(output) {
		return answer, fmt.Errorf("its answer is not one whole JSON object: %.80q", output)
	}
	decoder := json.NewDecoder(bytes.NewReader(output))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&answer)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		return answer, fmt.Errorf("in its answer, %.80q cannot be the %.40s that it is", mistyped.Field, mistyped.Value)
	} else if ok {
		return answer, fmt.Errorf("its answer is not one whole JSON object: %.80q", output)
	} else if err != nil {
		return answer, fmt.Errorf("in its answer, %s", claim.Text(err.Error()))
	}
	return answer, nil
}

type description struct {
	Protocol int             `json:"protocol"`
	Type     schema.Resource `json:"type"`
	Steps    []step          `json:"steps"`
}

func readDescription(output []byte) (description, error) {
	// The version comes first, since another version may have other keys.
	var version struct{ Protocol int }
	if json.Unmarshal(output, &version) == nil && version.Protocol != protocolVersion {
		return description{}, fmt.Errorf("it speaks protocol %d, and this agent speaks protocol %d", version.Protocol, protocolVersion)
	}
	self, err := decode[description](output)
	if err != nil {
		return self, err
	}
	for _, named := range self.Steps {
		if !slices.Contains([]step{describeStep, listStep, watchStep, prepareStep, releaseStep}, named) {
			return self, fmt.Errorf("%.80q is not a step: the optional ones are watch, prepare and release", named)
		}
	}
	return self, claim.Type(self.Type)
}

type list struct {
	Devices []listedDevice `json:"devices"`
	Notes   []string       `json:"notes"`
}

type listedDevice struct {
	Type      schema.Resource `json:"type"`
	ID        schema.DeviceID `json:"id"`
	Index     *int            `json:"index"`
	Healthy   *bool           `json:"healthy"`
	Reason    string          `json:"reason"`
	Path      string          `json:"path"`
	MoreFiles []string        `json:"more_files"`
	BusID     string          `json:"bus_id"`
	NUMANode  *int            `json:"numa_node"`
	Group     string          `json:"group"`
}

func readList(output []byte, own schema.Resource) (providers.Facts, error) {
	answer, err := decode[list](output)
	if err != nil {
		return providers.Facts{}, err
	}
	if answer.Devices == nil {
		return providers.Facts{}, errors.New(`its answer has no "devices": write [] for none`)
	}
	facts := providers.Facts{Notes: readNotes(answer.Notes)}
	for position, listed := range answer.Devices {
		device, err := listed.read(own, position)
		if err != nil {
			return providers.Facts{}, fmt.Errorf("device %.80q: %w", listed.ID, err)
		}
		facts.Devices = append(facts.Devices, device)
	}
	if len(facts.Devices) == 0 && len(facts.Notes) == 0 {
		facts.Notes = []string{fmt.Sprintf("it lists no %s device", own)}
	}
	if err := claim.Devices(facts.Devices); err != nil {
		return providers.Facts{}, err
	}
	return facts, nil
}

func (d listedDevice) read(own schema.Resource, position int) (providers.Device, error) {
	if d.Type != "" && d.Type != own {
		return providers.Device{}, fmt.Errorf("its type is %.80q, and the plugin's is %s", d.Type, own)
	}
	if d.Healthy == nil {
		return providers.Device{}, errors.New(`it has no "healthy"`)
	}
	device := providers.Device{Device: schema.Device{
		Type: own, ID: d.ID, Index: position, Healthy: *d.Healthy,
		BusID: claim.Text(d.BusID), NUMANode: d.NUMANode, Group: claim.Text(d.Group),
	}}
	if d.Index != nil {
		device.Index = *d.Index
	}
	if !device.Healthy {
		if device.Reason = claim.Text(d.Reason); device.Reason == "" {
			device.Reason = "its plugin gives no reason"
		}
	}
	for place, path := range append([]string{d.Path}, d.MoreFiles...) {
		if place == 0 && path == "" {
			continue
		}
		major, minor, err := claim.DeviceFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist) && !device.Healthy: // A broken card may take its files with it.
		case err != nil:
			return providers.Device{}, err
		case place == 0:
			device.Path, device.Major, device.Minor = path, &major, &minor
		default:
			device.MoreFiles = append(device.MoreFiles, path)
		}
	}
	return device, nil
}

type prepared struct {
	Env        schema.Environment  `json:"env"`
	Files      []string            `json:"files"`
	Notes      []string            `json:"notes"`
	Mounts     []schema.Mount      `json:"mounts"`
	CDIDevices []providers.CDIName `json:"cdi_devices"`
}

func readPreparation(output []byte) (providers.Preparation, error) {
	answer, err := decode[prepared](output)
	if err != nil {
		return providers.Preparation{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(answer.Env)) {
		if err := claim.Variable(name, answer.Env[name]); err != nil {
			return providers.Preparation{}, err
		}
	}
	for _, path := range answer.Files {
		if _, _, err := claim.DeviceFile(path); err != nil {
			return providers.Preparation{}, err
		}
	}
	for _, mount := range answer.Mounts {
		if err := mount.Check(); err != nil {
			return providers.Preparation{}, err
		}
	}
	return providers.Preparation{Env: answer.Env, Files: answer.Files, Mounts: answer.Mounts, CDIDevices: answer.CDIDevices, Notes: readNotes(answer.Notes)}, nil
}

func readNotes(notes []string) []string {
	var read []string
	for _, note := range notes[:min(len(notes), maxNotes)] {
		read = append(read, claim.Text(note))
	}
	return read
}
