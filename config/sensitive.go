package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/schema"
)

// envPath is the argument whose values are hidden whether or not they are sensitive.
const envPath = "env"

const sensitiveNotAllowed = "Sensitive value not allowed"

func refuseSensitive(expression hclsyntax.Expression, what string) *eval.Failure {
	return eval.Fail(expression.Range(), sensitiveNotAllowed,
		"%s would show in plans and views. Only env, the arguments of command, an object's description and outputs take a sensitive value. If it is no secret, wrap it in nonsensitive().", what)
}

// admitsSensitive notes that an argument was made from a sensitive value, or refuses that.
func (b *body) admitsSensitive(path string, expression hclsyntax.Expression) bool {
	argument, ofKind := schema.SensitiveArgument(b.ownPath(path)), b.registry.kinds[b.object.address.Type]
	canBeHidden := argument == schema.SensitiveCommand || argument == schema.SensitiveDescription && !b.isRole && ofKind != nil && !ofKind.instruction
	switch {
	case b.ownPath(path) == envPath:
		return true
	case b.object.hasFailed(path):
		return false
	case !canBeHidden:
		return b.accepts(path, refuseSensitive(expression, path))
	case b.jobsOnly:
		return b.accepts(path, eval.Fail(expression.Range(), sensitiveNotAllowed, "A submitted job's %s shows to every reader. Pass the value in env.", path))
	}
	b.object.sensitive = append(b.object.sensitive, argument)
	return true
}

// checkProgram refuses a command whose first word is sensitive.
func (b *body) checkProgram(path string, command cty.Value, expression hclsyntax.Expression) {
	if b.ownPath(path) != string(schema.SensitiveCommand) || !eval.IsSequence(command) {
		return
	}
	if command.IsMarked() || command.LengthInt() > 0 && command.AsValueSlice()[0].IsMarked() {
		b.accepts(path, eval.Fail(expression.Range(), sensitiveNotAllowed,
			`The name of a job's program shows to every reader. Write it outside the sensitive value, as in command = ["serve", var.key].`))
	}
}

func (o *object) isSensitive(path string) bool {
	_, path = schema.CutRole(path)
	return slices.ContainsFunc(o.sensitive, func(argument schema.SensitiveArgument) bool { return isWithin(path, string(argument)) })
}

var quotation = regexp.MustCompile("\"(\\\\.|[^\"\\\\])*\"|`[^`]*`")

// withoutValues is for a failure within an env. Functions and operators quote the values that they
// cannot take. The other mistakes, and those of the functions that read files, quote only names.
func withoutValues(failure *eval.Failure) *eval.Failure {
	if failure == nil {
		return nil
	}
	for _, mistake := range failure.Mistakes {
		quotesNames := strings.HasPrefix(mistake.Summary, "Unknown ") || strings.Contains(mistake.Summary, "file") ||
			slices.Contains([]string{"No such element", "Duplicate key", "Misplaced node"}, mistake.Summary)
		if !quotesNames {
			mistake.Detail = quotation.ReplaceAllString(mistake.Detail, `"***"`)
		}
	}
	return failure
}
