package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	directivePrefix = "#SBATCH"
	// maxScriptBytes is what fits, in base64, in a job's environment beside a usual shell's.
	maxScriptBytes = 320 << 10
)

// IsBatchScript reports whether a file has a directive before its first command.
func IsBatchScript(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	directives, _ := findDirectives(tidy(string(head)))
	return len(directives) > 0
}

// tidy undoes what an editor on Windows adds, with which no script could run.
func tidy(script string) string {
	script = strings.TrimPrefix(script, "\ufeff")
	if first, _, _ := strings.Cut(script, "\n"); strings.HasSuffix(first, "\r") {
		return strings.ReplaceAll(script, "\r\n", "\n")
	}
	return script
}

// readScript returns a batch script that a node can run.
func readScript(source io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(source, maxScriptBytes+1))
	script := tidy(string(content))
	switch first, _, _ := strings.Cut(script, "\n"); {
	case err != nil:
		return "", fmt.Errorf("cannot read the script: %w", err)
	case len(content) > maxScriptBytes:
		return "", fmt.Errorf("the script is over %s: keep its data in a file", schema.Memory.Format(maxScriptBytes))
	case strings.TrimSpace(script) == "":
		return "", errors.New("the script is empty")
	case strings.ContainsRune(script, 0):
		return "", errors.New("the script is a binary file, or is saved as UTF-16: save it as UTF-8, or run a program with --wrap")
	case strings.ContainsRune(first, '\r'):
		return "", errors.New("the script's lines end in CR: save it with Unix line ends")
	case !strings.HasPrefix(script, "#!"):
		return "", errors.New("this does not look like a batch script: its first line must be #! and the path of an interpreter, such as #!/bin/bash")
	}
	return script, nil
}

// directive is what follows the prefix on a line, which counts from 1.
type directive struct {
	line int
	text string
}

// findDirectives returns those before the first command. passedOver is the first line that Slurm
// takes for a comment although it looks like one, or 0.
func findDirectives(script string) (directives []directive, passedOver int) {
	number, isInHead := 0, true
	for line := range strings.Lines(script) {
		number++
		trimmed := strings.TrimSpace(line)
		text, isDirective := strings.CutPrefix(line, directivePrefix)
		switch {
		case isDirective && isInHead:
			directives = append(directives, directive{number, text})
		case strings.HasPrefix(trimmed, directivePrefix):
			passedOver = cmp.Or(passedOver, number)
		case trimmed != "" && !strings.HasPrefix(trimmed, "#"):
			isInHead = false
		}
	}
	return directives, passedOver
}

// words splits a directive as Slurm does: at spaces, with quotes and backslashes, up to a comment. Nothing is expanded.
func (d directive) words() (words []string, _ error) {
	var word []byte
	var quote byte
	isInWord := false
	for text := strings.TrimRight(d.text, "\r\n") + " "; text != ""; text = text[1:] {
		switch next := text[0]; {
		case next == '\\' && len(text) > 2:
			text = text[1:]
			word, isInWord = append(word, text[0]), true
		case quote != 0 && next == quote:
			quote = 0
		case quote != 0:
			word = append(word, next)
		case next == '"' || next == '\'':
			quote, isInWord = next, true
		case next != ' ' && next != '\t' && next != '#':
			word, isInWord = append(word, next), true
		default:
			if isInWord {
				words = append(words, string(word))
			}
			if next == '#' {
				return words, nil
			}
			word, isInWord = nil, false
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	return words, nil
}

// parseDirectives returns the settings of a script's directives.
func parseDirectives(directives []directive) (all []setting, _ error) {
	for _, each := range directives {
		settings, err := each.parse()
		if err != nil {
			return nil, fmt.Errorf("line %d of the script: %w", each.line, err)
		}
		all = append(all, settings...)
	}
	return all, nil
}

func (d directive) parse() ([]setting, error) {
	words, err := d.words()
	if err != nil {
		return nil, err
	}
	// A word processor's spaces, dashes and quotes look right, and would end up in a value.
	if at := strings.IndexAny(strings.Join(words, " "), "\u00a0\u2013\u2014\u2018\u2019\u201c\u201d"); at >= 0 {
		odd, _ := utf8.DecodeRuneInString(strings.Join(words, " ")[at:])
		return nil, fmt.Errorf("it has the typographic character %#U: type a plain space, hyphen or quote", odd)
	}
	settings, operands, err := sbatchOptions.parse(words, false)
	switch {
	case err != nil, len(operands) == 0:
		return settings, err
	case strings.EqualFold(operands[0], "hetjob"), strings.EqualFold(operands[0], "packjob"):
		return nil, errHeterogeneous
	default:
		return nil, fmt.Errorf("%.60q is no option", operands[0])
	}
}

var errHeterogeneous = errors.New("a heterogeneous job (hetjob) is not supported: write it as a job with roles, for `clusterctl submit`")
