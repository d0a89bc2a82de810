package schema

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// shells are those that can run a copy of a script under the original's name.
var shells = []string{"sh", "dash", "ash", "bash", "ksh", "zsh"}

// shellOption matches the options that mean the same for a script's copy as for its file. One
// that ends in "o" takes the next word, as in -euo pipefail.
var shellOption = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(--login|-[aefhluvxBCEPT]*[aefhluvxBCEPTo])$`) })

// ShellCall is how a command starts a shell on a script.
type ShellCall struct {
	// Shell is a path, or a name to look up in PATH.
	Shell   string
	Options []string
	// Word is the index in the command of the script's name. The script's arguments follow it.
	Word int
}

// ScriptWord returns the index of the word in a command that may name a shell script: 2 for
// "bash -e exp.sh", and 0 for any program but a shell. It is false where no word can, as for "sh -c".
func ScriptWord(command []string) (int, bool) {
	if len(command) == 0 {
		return 0, false
	}
	if !isShell(command[0]) {
		return 0, true
	}
	_, operands := cutShellOptions(command[1:])
	if len(operands) == 0 || strings.IndexAny(operands[0], "-+") == 0 {
		return 0, false
	}
	return len(command) - len(operands), true
}

// Call says how a command runs the script, which is the content of its ScriptWord. It is false if
// no copy can stand in for that file: it is no shell script, or holds binary data.
func (s Script) Call(command []string) (ShellCall, bool) {
	word, ok := ScriptWord(command)
	if !ok || len(s) == 0 || bytes.IndexByte(s, 0) >= 0 {
		return ShellCall{}, false
	}
	words := command[:word]
	if word == 0 {
		words = s.interpreter(command[0])
	}
	if len(words) == 0 || !isShell(words[0]) {
		return ShellCall{}, false
	}
	options, rest := cutShellOptions(words[1:])
	return ShellCall{Shell: words[0], Options: options, Word: word}, len(rest) == 0
}

// interpreter returns the words of the #! line, less a leading "env" or "env -S". Bash itself
// runs a file that has no such line, unless its name is that of another language, as train.py is.
func (s Script) interpreter(name string) []string {
	line, _, _ := bytes.Cut(s, []byte("\n"))
	line, ok := bytes.CutPrefix(line, []byte("#!"))
	if !ok {
		if slices.Contains([]string{"", ".sh", ".bash"}, path.Ext(name)) {
			return []string{"bash"}
		}
		return nil
	}
	words := strings.FieldsFunc(string(line), func(r rune) bool { return r == ' ' || r == '\t' })
	switch {
	case len(words) < 2 || path.Base(words[0]) != "env":
		return words
	case words[1] == "-S":
		return words[2:]
	}
	return words[1:]
}

func isShell(program string) bool { return slices.Contains(shells, path.Base(program)) }

// cutShellOptions splits off the leading options that shellOption knows, and drops a mark of their end.
func cutShellOptions(words []string) (options, rest []string) {
	count := 0
	for count < len(words) && shellOption().MatchString(words[count]) {
		if strings.HasSuffix(words[count], "o") {
			count++
		}
		count++
	}
	if count > len(words) {
		return nil, words
	}
	options, rest = words[:count], words[count:]
	if len(rest) > 0 && (rest[0] == "-" || rest[0] == "--") {
		rest = rest[1:]
	}
	return options, rest
}
