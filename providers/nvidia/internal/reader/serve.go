//go:build linux && cgo

package reader

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/clusterctl/clusterctl/schema"
)

const maxGPUs = 256

// reader holds what lasts from one survey to the next.
type reader struct {
	// patience is how long a wait for events may overstay before the process gives up.
	patience  time.Duration
	listeners map[schema.DeviceID]*listener
	links     linkCache

	writing sync.Mutex
	output  *json.Encoder
}

// Serve answers requests until they end, and then exits, even from within a call that hangs.
func Serve(requests io.Reader, messages io.Writer, patience time.Duration) {
	asked := make(chan struct{}, 1)
	go func() {
		for request := make([]byte, 1); ; asked <- struct{}{} {
			if _, err := io.ReadFull(requests, request); err != nil {
				os.Exit(0)
			}
		}
	}()
	r := &reader{patience: patience, listeners: make(map[schema.DeviceID]*listener), output: json.NewEncoder(messages)}
	failure := start()
	for range asked {
		if failure != nil {
			r.send(Message{Survey: failure})
		} else {
			r.send(Message{Survey: r.survey()})
		}
	}
}

func (r *reader) send(message Message) {
	r.writing.Lock()
	if r.output.Encode(message) != nil {
		os.Exit(1)
	}
	r.writing.Unlock()
}

// start readies NVML, or returns why it cannot.
func start() *Survey {
	// Init would drop the loader's explanation.
	if err := dl.New(Library, dl.RTLD_LAZY|dl.RTLD_GLOBAL).Open(); err != nil {
		return &Survey{NoLibrary: true, Absent: fmt.Sprintf("the NVIDIA driver's library is not installed (%v)", err)}
	}
	switch code := nvml.Init(); code {
	case nvml.SUCCESS:
		return nil
	case nvml.ERROR_DRIVER_NOT_LOADED:
		return &Survey{Absent: "the NVIDIA driver is not loaded, though its library is installed"}
	default:
		return &Survey{Error: fmt.Sprintf("starting NVML: %v", code)}
	}
}

// has reports whether the library has these functions. To call one that it lacks ends the process.
func has(symbols ...string) bool {
	for _, symbol := range symbols {
		if nvml.Extensions().LookupSymbol(symbol) != nil {
			return false
		}
	}
	return true
}

func (r *reader) survey() *Survey {
	count, code := nvml.DeviceGetCount()
	if code != nvml.SUCCESS {
		return &Survey{Error: fmt.Sprintf("counting the GPUs: %v", code)}
	}
	if count > maxGPUs {
		return &Survey{Error: fmt.Sprintf("NVML counts %d GPUs, and the limit is %d", count, maxGPUs)}
	}
	survey := &Survey{}
	if version, code := nvml.SystemGetDriverVersion(); code == nvml.SUCCESS {
		survey.Driver = version
	}
	probes := make([]*probe, count)
	var working []*probe
	for index := range probes {
		p := readGPU(index)
		if p.driverFailure != nvml.SUCCESS {
			return &Survey{Error: fmt.Sprintf("reading GPU %d: %v", index, p.driverFailure)}
		}
		if probes[index] = p; p.Fault == "" {
			working = append(working, p)
			r.listen(p)
		}
	}
	r.links.fill(working)
	for _, p := range probes {
		survey.GPUs = append(survey.GPUs, p.GPU)
		survey.Notes = append(survey.Notes, p.notes...)
	}
	return survey
}
