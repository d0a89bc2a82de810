package command

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

var singleDashFlag = regexp.MustCompile(`^-[a-z][a-z-]+(=|$)`)

// withDoubleDashes turns Terraform's spellings, such as -auto-approve, into ours. It leaves
// alone a flag's value and a job's command.
func withDoubleDashes(root *cobra.Command, arguments []string) []string {
	arguments = append([]string{}, arguments...)
	command := root
	for index := 0; index < len(arguments) && arguments[index] != "--"; index++ {
		isTerminalFlags := arguments[index] == "-it" || arguments[index] == "-ti"
		if !isTerminalFlags && singleDashFlag.MatchString(arguments[index]) {
			arguments[index] = "-" + arguments[index]
		}
		word := arguments[index]
		switch {
		case strings.HasPrefix(word, "--"):
			if takesValue(command, word[2:]) {
				index++
			}
		case strings.HasPrefix(word, "-"):
		case command.HasSubCommands():
			command, _, _ = command.Find([]string{word})
		case command.Name() == "run":
			return arguments
		}
	}
	return arguments
}

func takesValue(command *cobra.Command, name string) bool {
	flag := command.Flag(name)
	return flag != nil && flag.NoOptDefVal == ""
}
