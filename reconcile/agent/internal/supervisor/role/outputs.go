//go:build linux

package role

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/output"
)

// outputs passes a task's output on to the node's own copy, and then to the files that its job names.
type outputs struct {
	// mutex guards own, which also gets the files' complaints.
	mutex sync.Mutex
	own   *output.Writer
	files []*outputFile
	// fileOf has no entry for a stream that goes to no file.
	fileOf map[output.Stream]*outputFile
	// patience is how long a file may hold up the task, and later its end.
	patience time.Duration
	// ending is closed once the task is gone.
	ending chan struct{}
}

// openOutputs starts a copier for each file of the order.
func openOutputs(dir string, order Order) (*outputs, error) {
	o := &outputs{own: output.NewWriter(dir), fileOf: map[output.Stream]*outputFile{}, patience: order.StartTimeout, ending: make(chan struct{})}
	for _, name := range order.outputFiles() {
		file, err := startOutputFile(dir, copierOrder{User: order.User, MemoryLimit: order.MemoryBytes}, o.complain)
		if err != nil {
			return o, fmt.Errorf("starting the process that writes the task's output file: %w", err)
		}
		o.files = append(o.files, file)
		if name == order.Output {
			o.fileOf[output.Stdout] = file
		}
		o.fileOf[output.Stderr] = file // The Error, if there is one, comes last.
	}
	return o, nil
}

// outputFiles names each file once.
func (o Order) outputFiles() []string {
	return slices.DeleteFunc(slices.Compact([]string{o.Output, o.Error}), func(name string) bool { return name == "" })
}

// copiers returns the ids of the processes that write the files.
func (o *outputs) copiers() (pids []int) {
	for _, file := range o.files {
		pids = append(pids, file.copier)
	}
	return pids
}

// sockets returns the descriptors that lead to the copiers. The launcher inherits them after toParent.
func (o *outputs) sockets() (descriptors []uintptr) {
	for _, file := range o.files {
		descriptors = append(descriptors, file.descriptor)
	}
	return descriptors
}

func (o *outputs) write(stream output.Stream, data []byte) {
	o.keep(stream, data)
	if file := o.fileOf[stream]; file != nil {
		file.add(data, o.patience, o.ending)
	}
}

// keep adds to the node's own copy.
func (o *outputs) keep(stream output.Stream, data []byte) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.own.Write(stream, data)
	announce()
}

func (o *outputs) complain(complaint string) { o.keep(output.Stderr, ownLine(complaint)) }

// ownLine marks a line in the output as none of the task's.
func ownLine(text string) []byte { return []byte("[clusterctl: " + text + "]\n") }

// close waits for the files, puts it in the exit if one is not whole, and returns the offset of the output's end.
func (o *outputs) close(exit *Exit, hasStarted bool) int64 {
	if file := o.fileOf[output.Stderr]; file != nil && !hasStarted {
		file.add(ownLine(exit.Message), o.patience, o.ending)
	}
	for _, file := range o.files {
		file.endInput()
	}
	deadline := time.Now().Add(o.patience)
	for _, file := range o.files {
		switch complaint := file.await(deadline); {
		case complaint == "":
		case exit.Message == "":
			exit.Message = complaint
		default:
			exit.Message += "; " + complaint
		}
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.own.Close()
}
