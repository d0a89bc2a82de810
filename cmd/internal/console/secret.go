package console

import (
	"errors"
	"io"

	"golang.org/x/term"
)

// AskSecret is Ask on a terminal, which does not show the answer. The terminal is raw meanwhile, so
// that Ctrl-C ends the question and not the process, which would leave the echo off.
func (c *Console) AskSecret(question string) (string, error) {
	if err := c.MakeRaw(); err != nil {
		return "", err
	}
	answer, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{c.In, c.Err}, "").ReadPassword(question)
	Restore()
	if errors.Is(err, io.EOF) {
		c.Notef("")
		return "", errors.New("no answer was given")
	}
	return answer, err
}
