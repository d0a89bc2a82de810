package session

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// ErrProtocol says that the other end has broken the protocol, so that trying again is of no use.
var ErrProtocol = errors.New("the other end does not follow the protocol of sessions")

// ID names a session. The client chooses it at random, of 16 to 32 ASCII letters and digits.
type ID string

// Request opens a session, or returns to it: of all requests with one ID, only the first starts a command.
type Request struct {
	ID ID `json:"id"`
	// Command, if empty, attaches to the task's own, whose job must have an input.
	Command []string `json:"command,omitempty"`
	// Env wins over the task's variables. A relative Workdir starts from the task's.
	Env     map[string]string `json:"env,omitempty"`
	Workdir string            `json:"workdir,omitempty"`
	// Shell, if not nil, takes the place of what the job has inherited and set.
	Shell *Shell `json:"shell,omitempty"`
	// GPUs, if not nil, are the positions among the task's GPUs of those that the command is told of.
	GPUs []int `json:"gpus,omitzero"`
	// Container, if not nil, runs the command in a container of its own, inside the task's cgroup.
	Container *Container `json:"container,omitempty"`
	// Terminal, if not nil, is the size of the terminal that the command gets in place of pipes.
	Terminal *Size `json:"terminal,omitempty"`
}

// Shell is the surroundings of a caller that starts a command as it would a child of its own. The command has its
// variables, below an image's and the task's CLUSTERCTL_ and device variables. It has none of the job's, and none for torchrun.
// A task with can_submit gives it its token only as a file. A TMPDIR that is missing is made, or else becomes /tmp.
// $(NAME) is replaced in the Request's Env, and not in its Command.
type Shell struct {
	Env map[string]string `json:"env"`
	// Umask, if nil, is the task's.
	Umask *uint16 `json:"umask,omitempty"`
}

// Container has a schema.ImageRef, which this package may not import.
type Container struct {
	Image  string  `json:"image"`
	Mounts []Mount `json:"mounts,omitempty"`
}

// Mount is a schema.Mount with its target filled in.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// IsForTask reports whether the request is for the task's own command.
func (r Request) IsForTask() bool { return len(r.Command) == 0 }

// Check returns what is wrong with the request, if anything.
func (r Request) Check() error {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	if len(r.ID) < 16 || len(r.ID) > 32 || strings.Trim(string(r.ID), alphabet) != "" {
		return errors.New("a session's id is 16 to 32 letters and digits")
	}
	if r.IsForTask() && (len(r.Env) > 0 || r.Workdir != "" || r.Container != nil || r.Shell != nil || r.GPUs != nil) {
		return errors.New("variables, a workdir and an image need a command")
	}
	for _, word := range slices.Concat(r.Command, []string{r.Workdir}) {
		if !isText(word) {
			return fmt.Errorf("%.80q is not UTF-8 text without NUL", word)
		}
	}
	variables := map[string]string{}
	if r.Shell != nil {
		maps.Copy(variables, r.Shell.Env)
	}
	maps.Copy(variables, r.Env)
	for name, value := range variables {
		if shown, _, holdsEquals := strings.Cut(name, "="); name == "" || holdsEquals || !isText(name) || !isText(value) {
			return fmt.Errorf(`the variable %.80q needs a name without "=", and must be UTF-8 text without NUL`, shown)
		}
	}
	if len(Encode(KindRequest, r).Payload) > MaxPayloadBytes {
		return fmt.Errorf("the command and its variables take more than %d MiB", MaxPayloadBytes>>20)
	}
	return nil
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

// Size is a terminal's, in characters.
type Size struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Signal is the name that Linux has for one, without SIG, such as INT.
type Signal string

// Exit is how a command ended.
type Exit struct {
	// Code is 128 plus the number of a signal that ended it, and 126 or 127 if it could not be started.
	Code int `json:"code"`
	// Message says what the code alone does not: why it could not be started, or that its task ended it.
	Message string `json:"message,omitempty"`
}

// Refusal is a node's answer to a request that it does not serve.
type Refusal struct {
	Message string `json:"message"`
	// IsTemporary says that the same request may succeed later.
	IsTemporary bool `json:"temporary,omitempty"`
	// HasEnded says that the task has ended, or is about to.
	HasEnded bool `json:"ended,omitempty"`
}

// Error implements error.
func (r Refusal) Error() string { return r.Message }

// Send answers with the refusal, and returns once the client has closed the connection. To close it
// first could lose the answer.
func (r Refusal) Send(connection io.ReadWriter) {
	if WriteFrames(connection, Encode(KindRefusal, r)) == nil {
		_, _ = io.CopyN(io.Discard, connection, MaxPayloadBytes)
	}
}
