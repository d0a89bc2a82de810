package command

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/config"
)

// variableFlags keeps --var and --var-file in the order given.
type variableFlags []config.Variable

func (v *variableFlags) register(flags *pflag.FlagSet) {
	flags.Func("var", "set a variable, as `NAME=VALUE` (repeatable)", func(text string) error {
		name, value, found := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return errors.New("write NAME=VALUE")
		}
		*v = append(*v, config.Variable{Name: name, Value: value})
		return nil
	})
	flags.Func("var-file", "set variables from an HCL `FILE` (repeatable; the last --var or --var-file wins)", func(file string) error {
		if file == "" {
			return errors.New("name a file")
		}
		*v = append(*v, config.Variable{File: file})
		return nil
	})
}

func (v *variableFlags) options() config.Options {
	return config.Options{Variables: *v, Environ: os.Environ()}
}

// configurationPath returns a command's optional DIR.
func configurationPath(arguments []string) string {
	if len(arguments) == 0 {
		return "."
	}
	return arguments[0]
}
