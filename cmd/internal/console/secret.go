package console

import (
	"fmt"

	"golang.org/x/term"
)

// AskSecret is Ask on a terminal, which does not show the answer.
func (c *Console) AskSecret(question string) (string, error) {
	fmt.Fprint(c.Err, question)
	answer, err := term.ReadPassword(descriptor(c.In))
	fmt.Fprintln(c.Err)
	return string(answer), err
}
