// Package envfile reads a job's env_file: KEY=VALUE lines, as people write dotenv files.
// The file holds secrets, so no error repeats any part of it.
package envfile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file.
const MaxBytes = 1 << 20

const (
	spaces     = " \t"
	nameStarts = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	nameParts  = nameStarts + "0123456789.-"
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	escapes  = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\$`, `$`)
)

// Read returns a file's variables. Of a name that is set twice, the last value counts.
func Read(file io.Reader) (map[string]string, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)
	}
	text := lineEnds.Replace(string(content))
	variables := map[string]string{}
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
func readEntry(text string, variables map[string]string) (rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	if isBlank(line) {
		return rest, nil
	}
	left, _, hasValue := strings.Cut(line, "=")
	words := strings.FieldsFunc(left, func(r rune) bool { return strings.ContainsRune(spaces, r) })
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if !hasValue || len(words) != 1 || !isName(words[0]) {
		return "", errors.New("write NAME=value, or start a comment with #")
	}
	value, rest, err := readValue(text[len(left)+1:])
	if strings.ContainsRune(value, 0) {
		return "", errors.New("a value cannot hold a NUL byte")
	}
	variables[words[0]] = value
	return rest, err
}

func readValue(text string) (value, rest string, err error) {
	trimmed := strings.TrimLeft(text, spaces)
	if !strings.HasPrefix(trimmed, `'`) && !strings.HasPrefix(trimmed, `"`) {
		value, rest, _ = strings.Cut(text, "\n")
		value, _, _ = strings.Cut(value, " #")
		value, _, _ = strings.Cut(value, "\t#")
		return strings.Trim(value, spaces), rest, nil
	}
	quoted := upToClosingQuote(trimmed)
	if quoted == "" {
		return "", "", errors.New("the quote is never closed")
	}
	value = quoted[1 : len(quoted)-1]
	if quoted[0] == '"' {
		value = escapes.Replace(value)
	}
	after, rest, _ := strings.Cut(trimmed[len(quoted):], "\n")
	if !isBlank(after) {
		return "", "", errors.New("text follows the closing quote: put the whole value in one pair of quotes")
	}
	return value, rest, nil
}

// upToClosingQuote returns "" if the quote that starts text is never closed.
func upToClosingQuote(text string) string {
	for index := 1; index < len(text); index++ {
		switch {
		case text[index] == text[0]:
			return text[:index+1]
		case text[index] == '\\' && text[0] == '"':
			index++
		}
	}
	return ""
}

func isBlank(line string) bool {
	line = strings.TrimLeft(line, spaces)
	return line == "" || line[0] == '#'
}

func isName(word string) bool {
	return strings.Contains(nameStarts, word[:1]) && strings.Trim(word, nameParts) == ""
}
