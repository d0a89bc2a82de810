//go:build linux

package role

import (
	"syscall"
	"time"
)

// Exit is schema.Exit, which this package may not import.
type Exit struct {
	Kind        exitKind  `json:"kind"`
	Code        int       `json:"code"`
	OutOfMemory bool      `json:"out_of_memory,omitempty"`
	Warned      bool      `json:"warned,omitempty"`
	Message     string    `json:"message,omitempty"`
	At          time.Time `json:"at"`
}

type exitKind string

const (
	exitOwn       exitKind = "own"
	exitStopped   exitKind = "stopped"
	exitLost      exitKind = "lost"
	exitMisplaced exitKind = "misplaced"
)

// The codes of a command that could not be started, as shells have them.
const (
	CodeCannotRun = 126
	codeNotFound  = 127
)

// Misplaced returns the exit of an attempt that its node, and not its job, kept from starting.
func Misplaced(err error) *Exit {
	return &Exit{Kind: exitMisplaced, Code: CodeCannotRun, Message: err.Error(), At: time.Now()}
}

// StoppedEarly returns the exit of an attempt that a stop kept from starting.
func StoppedEarly() *Exit {
	return &Exit{Kind: exitStopped, Code: signalCode(syscall.SIGTERM), Message: "stopped before it started", At: time.Now()}
}

// Lost returns the exit of an attempt whose end no one saw.
func Lost(why string) *Exit {
	return &Exit{Kind: exitLost, Message: why, At: time.Now()}
}

func signalCode(signal syscall.Signal) int { return 128 + int(signal) }
