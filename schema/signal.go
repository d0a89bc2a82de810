package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Signal is the name of a Unix signal without its SIG, such as "USR1".
type Signal string

// signals are in the order of their numbers on Linux, from 1.
var signals = []Signal{
	"HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM", "STKFLT",
	"CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
}

// Signals returns every signal that a task can be sent.
func Signals() []Signal { return slices.Clone(signals) }

// ParseSignal reads a name in any case, with or without SIG, or Linux's number.
func ParseSignal(text string) (Signal, error) {
	name := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "SIG")
	if number, err := strconv.Atoi(name); err == nil && number >= 1 && number <= len(signals) {
		return signals[number-1], nil
	}
	if !slices.Contains(signals, Signal(name)) {
		return "", fmt.Errorf("%.40q is not a signal: write a name such as USR1, INT or TERM, or its number on Linux", text)
	}
	return Signal(name), nil
}

// parseCatchable is ParseSignal for one that a program is meant to act on.
func parseCatchable(text string) (Signal, error) {
	signal, err := ParseSignal(text)
	if slices.Contains([]Signal{"KILL", "STOP", "CONT", "CHLD", "TSTP", "TTIN", "TTOU"}, signal) {
		return "", fmt.Errorf("SIG%s cannot ask a program to save its work: use a signal such as USR1, INT or TERM", signal)
	}
	return signal, err
}

// canonical leaves a text that is no signal as it is, for validation to find.
func (s Signal) canonical() Signal {
	if s == "" {
		return s
	}
	if signal, err := ParseSignal(string(s)); err == nil {
		return signal
	}
	return s
}

// Warning is a signal, and how long before its time limit a task gets it, as in "USR1@2m".
type Warning string

// usualNotice is that of a Warning that names no time.
const usualNotice = Duration(time.Minute)

// Parts returns the two halves of a warning.
func (w Warning) Parts() (signal Signal, notice Duration, err error) {
	name, duration, hasDuration := strings.Cut(string(w), "@")
	if signal, err = parseCatchable(name); err != nil || !hasDuration {
		return signal, usualNotice, err
	}
	if notice, err = ParseDuration(duration); err != nil || notice == 0 {
		return "", 0, fmt.Errorf(`%.40q is not a time above 0 with its unit: write a warning as "USR1@120s"`, duration)
	}
	return signal, notice, nil
}

func (w Warning) canonical() Warning {
	if w == "" {
		return w
	}
	if signal, notice, err := w.Parts(); err == nil {
		return Warning(fmt.Sprintf("%s@%s", signal, notice))
	}
	return w
}

// SentSignal is one that a user has sent to an attempt. At is by the leader's clock, and later
// than that of the one before, so that a node can tell which it has delivered.
type SentSignal struct {
	Signal Signal    `json:"signal"`
	At     time.Time `json:"at"`
	// OnlyExec says that it is for the commands that exec has started, and not for the task's own.
	OnlyExec bool `json:"only_exec,omitempty"`
}

// OnTimeLimit says what follows when a task has run for its time limit.
type OnTimeLimit string

// The answers to a time limit.
const (
	FailOnTimeLimit    OnTimeLimit = "fail"
	RequeueOnTimeLimit OnTimeLimit = "requeue"
)

// MaxTimeLimitRequeues is how often RequeueOnTimeLimit runs a task again. So a job that makes no
// progress ends too, and so does every simulation.
const MaxTimeLimitRequeues = 1000

// DeadlineVariable holds the time at which a task's limit ends, in seconds since 1970.
const DeadlineVariable = "CLUSTERCTL_DEADLINE"

// canonicalizeCheckpoints leaves out the defaults, so that writing one out changes nothing.
func (j *JobSpec) canonicalizeCheckpoints() {
	j.StopSignal, j.Warn = j.StopSignal.canonical(), j.Warn.canonical()
	if j.StopSignal == "TERM" {
		j.StopSignal = ""
	}
	if j.OnTimeLimit == FailOnTimeLimit {
		j.OnTimeLimit = ""
	}
}

// checkpointNeeds returns what a node must have for the job's signals.
func (j *JobSpec) checkpointNeeds() (needs []Need) {
	if j.StopSignal != "" {
		needs = append(needs, Need{FeatureSignals, "stop_signal"})
	}
	if j.Warn != "" {
		needs = append(needs, Need{FeatureSignals, "warn"})
	}
	return needs
}

func (at place) checkpoints(job *JobSpec) {
	if job.StopSignal != "" {
		_, err := parseCatchable(string(job.StopSignal))
		at.in("stop_signal").check("Invalid signal", err)
	}
	if job.Warn != "" {
		_, notice, err := job.Warn.Parts()
		if at.in("warn").check("Invalid warning", err) && job.TimeLimit != 0 && notice >= job.TimeLimit {
			at.in("warn").report("Warning too early", "The warning would come %s before the end of a time limit of %s. Shorten the one, or lengthen the other.", notice, job.TimeLimit)
		}
	}
	if job.OnTimeLimit != "" {
		oneOf(at.in("on_time_limit"), job.OnTimeLimit, FailOnTimeLimit, RequeueOnTimeLimit)
	}
}
