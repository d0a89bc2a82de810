package api

import "strings"

// TaskRole is the role of the token that each task finds in its environment. It has the rights of
// its job's user, but only over that job and those that the job has submitted. No one creates such a token.
const TaskRole Role = "task"

// TaskTokenPrefix starts each task's token.
const TaskTokenPrefix = TokenPrefix + "task_"

// The variables that tell a program which cluster to call. Every task has both.
const (
	ServerVariable = "CLUSTERCTL_SERVER"
	TokenVariable  = "CLUSTERCTL_TOKEN" //nolint:gosec // It is a name, and no secret.
)

// TokenFileVariable names a file that holds the token, for a program with no TokenVariable. A task with can_submit has it.
const TokenFileVariable = TokenVariable + "_FILE"

// IsTasks reports whether the token has the form of a task's.
func (t Token) IsTasks() bool { return strings.HasPrefix(string(t), TaskTokenPrefix) }
