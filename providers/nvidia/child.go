//go:build linux && cgo

package nvidia

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/clusterctl/clusterctl/providers/nvidia/internal/reader"
)

const (
	// childName is the argument 0 that makes this program the reader. Unlike a variable, it is
	// neither inherited nor set by accident.
	childName = "clusterctl: NVML reader"
	// childMessages is the reader's descriptor for messages. The library may print to the others.
	childMessages = 3
	// deathWait bounds the wait for a killed reader, which a stuck driver can hold for ever.
	deathWait = 2 * time.Second
)

func init() {
	if len(os.Args) != 2 || os.Args[0] != childName {
		return
	}
	if patience, err := time.ParseDuration(os.Args[1]); err == nil {
		syscall.CloseOnExec(childMessages)
		reader.Serve(os.Stdin, os.NewFile(childMessages, "messages"), patience)
	}
	os.Exit(2)
}

// child is a running reader. It ends with this process, which alone holds its input open.
type child struct {
	process   *os.Process
	requests  *os.File
	patience  time.Duration
	startedAt time.Time
	// askedAt is when the request that is still unanswered was made, or zero.
	askedAt time.Time
	surveys chan *reader.Survey
	// ended is closed once the process is gone, and death then says how it went.
	ended chan struct{}
	death error
}

// startChild starts a reader. Another goroutine calls heard with each event, and died at the end.
func startChild(patience time.Duration, heard func(reader.Event), died func(*child)) (*child, error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirRequests.Close() }()
	messages, theirMessages, err := os.Pipe()
	if err != nil {
		_ = requests.Close()
		return nil, err
	}
	defer func() { _ = theirMessages.Close() }()
	var complaint firstLine
	command := &exec.Cmd{
		// This path still works after an upgrade has replaced the program's file.
		Path: "/proc/self/exe", Args: []string{childName, patience.String()},
		Stdin: theirRequests, Stderr: &complaint, ExtraFiles: []*os.File{theirMessages}, WaitDelay: time.Second,
		// A terminal's interrupt is for the agent, which then ends the reader.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := command.Start(); err != nil {
		_, _ = requests.Close(), messages.Close()
		return nil, fmt.Errorf("starting the process that calls NVML: %w", err)
	}
	c := &child{
		process: command.Process, requests: requests, patience: patience, startedAt: time.Now(),
		surveys: make(chan *reader.Survey, 1), ended: make(chan struct{}),
	}
	go func() {
		c.receive(json.NewDecoder(messages), heard)
		_ = c.process.Kill()
		_ = command.Wait()
		_, _ = requests.Close(), messages.Close()
		c.death = fmt.Errorf("the process that calls NVML ended (%v)%s", command.ProcessState, complaint.suffix())
		close(c.ended)
		died(c)
	}()
	return c, nil
}

func (c *child) receive(messages *json.Decoder, heard func(reader.Event)) {
	for {
		var message reader.Message
		if messages.Decode(&message) != nil {
			return
		}
		if message.Event != nil {
			heard(*message.Event)
		} else if message.Survey != nil {
			select {
			case c.surveys <- message.Survey:
			default: // Nobody asked for it.
				return
			}
		}
	}
}

// survey returns a survey that began after the call. If ctx ends first, the reader carries on,
// so that a driver that is slow to start is not started over.
func (c *child) survey(ctx context.Context) (*reader.Survey, error) {
	if !c.askedAt.IsZero() {
		if _, err := c.await(ctx); err != nil {
			return nil, err
		}
	}
	c.askedAt = time.Now()
	_, _ = c.requests.Write([]byte{'\n'}) // If it fails, the reader has ended.
	return c.await(ctx)
}

func (c *child) await(ctx context.Context) (*reader.Survey, error) {
	var overdue <-chan time.Time
	if len(c.surveys) == 0 {
		overdue = time.After(time.Until(c.askedAt.Add(c.patience)))
	}
	select {
	case survey := <-c.surveys:
		c.askedAt = time.Time{}
		return survey, nil
	case <-c.ended:
		return nil, c.death
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-overdue:
		return nil, fmt.Errorf("NVML gave no answer in %v", c.patience)
	}
}

// stop kills the reader, and waits a while for it to go.
func (c *child) stop() {
	_ = c.process.Kill()
	select {
	case <-c.ended:
	case <-time.After(deathWait):
	}
}

// firstLine keeps the start of what is written to it.
type firstLine struct{ text []byte }

func (l *firstLine) Write(text []byte) (int, error) {
	const most = 300
	l.text = append(l.text, text[:min(len(text), most-len(l.text))]...)
	return len(text), nil
}

func (l *firstLine) suffix() string {
	line, _, _ := strings.Cut(strings.TrimSpace(string(l.text)), "\n")
	if line == "" {
		return ""
	}
	return fmt.Sprintf(": %q", line)
}
