// Package envfile reads a job's env_file: KEY=VALUE lines, as people write dotenv files.
// The file holds secrets, so no error repeats any part of it.
package envfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clusterctl/clusterctl/schema"
)

// MaxBytes is the size of the largest file.
const MaxBytes = 1 << 20

var (
	blankLine     = regexp.MustCompile(`^[ \t]*(?:#.*)?(?:\n|$)`)
	assignment    = regexp.MustCompile(`^[ \t]*(?:export[ \t]+)?([A-Za-z_][A-Za-z0-9_.-]*)[ \t]*=`)
	singleQuoted  = regexp.MustCompile(`^'[^']*'`)
	doubleQuoted  = regexp.MustCompile(`(?s)^"(?:[^"\\]|\\.)*"`)
	inlineComment = regexp.MustCompile(`[ \t]#.*`)

	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	escapes  = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\$`, `$`)
)

// Read returns a file's variables. Of a name that is set twice, the last value counts.
func Read(file io.Reader) (schema.Environment, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)
	}
	text := lineEnds.Replace(string(content))
	variables := schema.Environment{}
	for rest := text; rest != ""; {
		next, err := readEntry(rest, variables)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:len(text)-len(rest)], "\n"), err)
		}
		rest = next
	}
	return variables, nil
}

// readEntry takes one blank line, comment or assignment off text.
func readEntry(text string, variables schema.Environment) (rest string, err error) {
	if blank := blankLine.FindString(text); blank != "" {
		return text[len(blank):], nil
	}
	match := assignment.FindStringSubmatch(text)
	if match == nil {
		return "", errors.New("write NAME=value, or start a comment with #")
	}
	value, rest, err := readValue(text[len(match[0]):])
	if strings.ContainsRune(value, 0) {
		return "", errors.New("a value cannot hold a NUL byte")
	}
	variables[match[1]] = value
	return rest, err
}

func readValue(text string) (value, rest string, err error) {
	trimmed := strings.TrimLeft(text, " \t")
	var quoted string
	switch {
	case strings.HasPrefix(trimmed, `'`):
		quoted = singleQuoted.FindString(trimmed)
	case strings.HasPrefix(trimmed, `"`):
		quoted = doubleQuoted.FindString(trimmed)
	default:
		value, rest, _ = strings.Cut(text, "\n")
		return strings.Trim(inlineComment.ReplaceAllString(value, ""), " \t"), rest, nil
	}
	if quoted == "" {
		return "", "", errors.New("the quote is never closed")
	}
	value = quoted[1 : len(quoted)-1]
	if quoted[0] == '"' {
		value = escapes.Replace(value)
	}
	after, rest, _ := strings.Cut(trimmed[len(quoted):], "\n")
	if !blankLine.MatchString(after) {
		return "", "", errors.New("text follows the closing quote: put the whole value in one pair of quotes")
	}
	return value, rest, nil
}
