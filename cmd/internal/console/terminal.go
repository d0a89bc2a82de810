package console

import (
	"sync/atomic"

	"golang.org/x/term"
)

// restoreTerminal is set while the terminal is raw. A process has only one.
var restoreTerminal atomic.Pointer[func()]

// MakeRaw has standard input, a terminal, pass on each key as it is, until Restore or a crash.
// It may be called again if something else has reset the terminal.
func (c *Console) MakeRaw() error {
	input := descriptor(c.In)
	before, err := term.MakeRaw(input)
	if err == nil {
		restoreTerminal.CompareAndSwap(nil, new(func() { _ = term.Restore(input, before) }))
	}
	return err
}

// Restore undoes MakeRaw, if that was called.
func Restore() {
	if restore := restoreTerminal.Swap(nil); restore != nil {
		(*restore)()
	}
}

// TerminalSize returns that of the first of the streams that is a terminal with a size, or else 24 by 80.
func (c *Console) TerminalSize() (rows, columns int) {
	for _, file := range []int{descriptor(c.Out), descriptor(c.In), descriptor(c.Err)} {
		if columns, rows, err := term.GetSize(file); err == nil && rows > 0 && columns > 0 {
			return rows, columns
		}
	}
	return 24, 80
}

// OutIsTerminal reports whether standard output is a terminal.
func (c *Console) OutIsTerminal() bool { return term.IsTerminal(descriptor(c.Out)) }
