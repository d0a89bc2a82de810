package command

import (
	"cmp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

// taskFlag is a --task that takes an index, or a name such as worker.2, which only the job can resolve.
type taskFlag struct {
	pflag.Value
	index *int
	name  string
}

func newTaskFlag(index *int) *taskFlag { return &taskFlag{Value: cli.Decimal(index), index: index} }

// Set implements pflag.Value.
func (t *taskFlag) Set(text string) error {
	if strings.IndexFunc(text, func(first rune) bool { return 'a' <= first && first <= 'z' }) == 0 {
		t.name = text
		return nil
	}
	t.name = ""
	return t.Value.Set(text)
}

// String implements pflag.Value.
func (t *taskFlag) String() string { return cmp.Or(t.name, t.Value.String()) }

// resolve sets the index, if the flag holds a name.
func (t *taskFlag) resolve(job api.Job) (err error) {
	if t.name != "" {
		*t.index, err = job.FindTask(t.name)
	}
	return err
}
