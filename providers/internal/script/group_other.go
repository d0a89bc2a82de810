//go:build !linux

package script

import (
	"errors"
	"os/exec"
)

func runInGroup(*exec.Cmd) error {
	return errors.New("only a Linux machine runs a provider's programs")
}
