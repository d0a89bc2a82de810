package command

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/clusterctl/clusterctl/reconcile/simulate"
)

// eventLog is the file of simulate --events.
type eventLog struct {
	file   *os.File
	buffer *bufio.Writer
}

// createEventLog refuses to write over one of the inputs.
func createEventLog(filename string, inputs []string) (*eventLog, error) {
	if target, err := os.Stat(filename); err == nil {
		for _, input := range inputs {
			if source, err := os.Stat(input); err == nil && os.SameFile(source, target) {
				return nil, fmt.Errorf("%s is an input of this run: name another file", filename)
			}
		}
	}
	file, err := os.Create(filename)
	return &eventLog{file, bufio.NewWriter(file)}, err
}

// write takes an empty side outside a comparison.
func (l *eventLog) write(side string, event simulate.Event) error {
	return json.NewEncoder(l.buffer).Encode(struct {
		Side string `json:"side,omitempty"`
		simulate.Event
	}{side, event})
}

func (l *eventLog) close() error { return cmp.Or(l.buffer.Flush(), l.file.Close()) }
