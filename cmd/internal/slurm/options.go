package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// optionName is an option's long name.
type optionName string

// valueKind says whether an option takes a value.
type valueKind int

const (
	noValue valueKind = iota
	needsValue
	// mayHaveValue takes one only in the same word, as in --nice=5.
	mayHaveValue
)

// option is one that a command accepts.
type option struct {
	name  optionName
	short byte
	value valueKind
	// ignoredSince is set for one that only tunes, and is the reason that its warning gives.
	ignoredSince string
}

// optionTable is all that a command accepts.
type optionTable []option

// optionsOf reads a list such as "nodes/N= hold/H nice?": a long name, perhaps a letter, and "=" if it needs a value or "?" if it may have one.
func optionsOf(list string) (table optionTable) {
	for word := range strings.FieldsSeq(list) {
		var next option
		if rest, needs := strings.CutSuffix(word, "="); needs {
			word, next.value = rest, needsValue
		} else if rest, may := strings.CutSuffix(word, "?"); may {
			word, next.value = rest, mayHaveValue
		}
		name, letter, _ := strings.Cut(word, "/")
		next.name = optionName(name)
		if letter != "" {
			next.short = letter[0]
		}
		table = append(table, next)
	}
	return table
}

// ignored is optionsOf for those that only tune.
func ignored(reason, list string) optionTable {
	table := optionsOf(list)
	for index := range table {
		table[index].ignoredSince = reason
	}
	return table
}

var commonOptions = optionsOf("help usage version/V")

// find takes a long name, or the beginning of only one.
func (t optionTable) find(name string) (option, error) {
	var matches []option
	for _, each := range slices.Concat(t, commonOptions) {
		if string(each.name) == name {
			return each, nil
		}
		if name != "" && strings.HasPrefix(string(each.name), name) {
			matches = append(matches, each)
		}
	}
	switch len(matches) {
	case 0:
		return option{}, fmt.Errorf("the option --%.60s is not supported", name)
	case 1:
		return matches[0], nil
	default:
		return option{}, fmt.Errorf("--%s is not supported, or is too short to tell --%s from --%s", name, matches[0].name, matches[1].name)
	}
}

func (t optionTable) findShort(letter byte) (option, error) {
	all := slices.Concat(t, commonOptions)
	if at := slices.IndexFunc(all, func(each option) bool { return each.short == letter && letter != 0 }); at >= 0 {
		return all[at], nil
	}
	return option{}, fmt.Errorf("the option -%s is not supported", strings.ToValidUTF8(string([]byte{letter}), "?"))
}

// setting is one option as it was given.
type setting struct {
	option
	text string
}

// parse reads options as getopt does. With amongOperands it goes on past the first operand.
func (t optionTable) parse(words []string, amongOperands bool) (settings []setting, operands []string, _ error) {
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		var found []setting
		var hasText bool
		var err error
		switch {
		case word == "--":
			return settings, append(operands, words...), nil
		case strings.HasPrefix(word, "--"):
			found, hasText, err = t.parseLong(word[2:])
		case strings.HasPrefix(word, "-") && word != "-":
			found, hasText, err = t.parseLetters(word[1:])
		case amongOperands:
			operands = append(operands, word)
			continue
		default:
			return settings, append([]string{word}, words...), nil
		}
		if err != nil {
			return nil, nil, err
		}
		if last := &found[len(found)-1]; last.value == needsValue && !hasText {
			if len(words) == 0 {
				return nil, nil, fmt.Errorf("--%s needs a value", last.name)
			}
			last.text, words = words[0], words[1:]
		}
		settings = append(settings, found...)
	}
	return settings, operands, nil
}

func (t optionTable) parseLong(word string) (_ []setting, hasText bool, _ error) {
	name, text, hasText := strings.Cut(word, "=")
	found, err := t.find(name)
	if err == nil && hasText && found.value == noValue {
		err = fmt.Errorf("--%s takes no value", found.name)
	}
	return []setting{{found, text}}, hasText, err
}

// parseLetters reads a word such as "-lN2", in which the first option that takes a value has the rest.
func (t optionTable) parseLetters(letters string) (settings []setting, hasText bool, _ error) {
	for index := range len(letters) {
		found, err := t.findShort(letters[index])
		if err != nil {
			return nil, false, err
		}
		if rest := letters[index+1:]; found.value != noValue {
			return append(settings, setting{found, rest}), rest != "", nil
		}
		settings = append(settings, setting{option: found})
	}
	return settings, false, nil
}

// given holds the options of a command line. Its readers note the first value that is wrong, and then return zero.
type given struct {
	// texts has each option's values, of which the last counts unless it is a list.
	texts map[optionName][]string
	err   error
}

// errAnswered ends a command that has printed its help or its version.
var errAnswered = errors.New("the question has been answered")

// rivals are the options of which the last that is given replaces the others.
var rivals = [][]optionName{{"mem", "mem-per-cpu", "mem-per-gpu"}, {"requeue", "no-requeue"}, {"cpus-per-task", "cpus-per-gpu"}}

// take applies settings in their order. It warns once of each that is ignored, and answers --help and --version.
func (in *invocation) take(table optionTable, settings []setting) (*given, error) {
	g := &given{texts: map[optionName][]string{}}
	for _, each := range settings {
		switch {
		case each.name == "version":
			return nil, cmp.Or(in.streams.Print("slurm "+version+"\n"), errAnswered)
		case each.name == "help", each.name == "usage":
			return nil, cmp.Or(in.streams.Print(table.help(in.name)), errAnswered)
		case each.ignoredSince != "" && each.text != "none" && !g.has(each.name):
			in.notef("warning: --%s has no effect, since %s", each.name, each.ignoredSince)
		}
		for _, group := range rivals {
			if slices.Contains(group, each.name) {
				maps.DeleteFunc(g.texts, func(name optionName, _ []string) bool { return slices.Contains(group, name) })
			}
		}
		g.texts[each.name] = append(g.texts[each.name], each.text)
	}
	return g, nil
}

// parse is take for a command whose options and operands may come in any order.
func (in *invocation) parse(table optionTable, arguments []string) (*given, []string, error) {
	settings, operands, err := table.parse(arguments, true)
	if err != nil {
		return nil, nil, err
	}
	options, err := in.take(table, settings)
	return options, operands, err
}

// parseOnlyOptions is parse for a command with no operand.
func (in *invocation) parseOnlyOptions(table optionTable, arguments []string) (*given, error) {
	options, operands, err := in.parse(table, arguments)
	if err == nil && len(operands) > 0 {
		return nil, fmt.Errorf("%.60q is no option", operands[0])
	}
	return options, err
}

func (t optionTable) help(command string) string {
	text := fmt.Sprintf("%s is clusterctl's, and follows Slurm %s. It refuses every option but these:\n\n", command, version)
	for _, each := range t {
		letter := "   "
		if each.short != 0 {
			letter = "-" + string(each.short) + ","
		}
		text += fmt.Sprintf("  %s --%s%s", letter, each.name, [...]string{noValue: "", needsValue: "=VALUE", mayHaveValue: "[=VALUE]"}[each.value])
		if each.ignoredSince != "" {
			text += "  (no effect)"
		}
		text += "\n"
	}
	return text
}

func (g *given) has(name optionName) bool { return len(g.texts[name]) > 0 }

// text returns the last value, or "".
func (g *given) text(name optionName) string {
	if all := g.texts[name]; len(all) > 0 {
		return all[len(all)-1]
	}
	return ""
}

// list returns the items, between commas, of all of an option's values.
func (g *given) list(name optionName) []string {
	return strings.FieldsFunc(strings.Join(g.texts[name], ","), func(r rune) bool { return r == ',' })
}

// refuse notes what is wrong with an option's value.
func (g *given) refuse(name optionName, why error) {
	if why != nil && g.err == nil {
		g.err = fmt.Errorf("--%s=%.80s: %w", name, g.text(name), why)
	}
}

// read parses an option's value, if it is given.
func read[Value any](g *given, name optionName, parse func(string) (Value, error)) (none Value) {
	if !g.has(name) {
		return none
	}
	value, err := parse(g.text(name))
	if g.refuse(name, err); err != nil {
		return none
	}
	return value
}

// choice returns a value, in small letters, that must be one of some.
func (g *given) choice(name optionName, allowed ...string) string {
	return read(g, name, func(text string) (string, error) {
		if text = strings.ToLower(text); !slices.Contains(allowed, text) {
			return "", fmt.Errorf("only %s can be honoured", strings.Join(slices.DeleteFunc(slices.Clone(allowed), func(word string) bool { return word == "" }), " or "))
		}
		return text, nil
	})
}
