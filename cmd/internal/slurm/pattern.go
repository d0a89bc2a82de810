package slurm

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/clusterctl/clusterctl/schema"
)

// noArrayTask is what Slurm puts for %a outside an array.
const noArrayTask = "4294967294"

// expandFileName fills in a file's name, such as "logs/%x-%4a.out", from the variables of the process that it is for.
func expandFileName(pattern string, env schema.Environment) string {
	if strings.Contains(pattern, `\`) {
		return strings.ReplaceAll(pattern, `\`, "")
	}
	job, step := env["SLURM_JOB_ID"], cmp.Or(env["SLURM_STEP_ID"], "batch")
	host, _, _ := strings.Cut(env["SLURMD_NODENAME"], ".")
	values := map[byte]string{
		'%': "%", 'A': cmp.Or(env["SLURM_ARRAY_JOB_ID"], job), 'a': cmp.Or(env["SLURM_ARRAY_TASK_ID"], noArrayTask), 'j': job, 'J': job,
		'N': host, 'n': env["SLURM_NODEID"], 's': step, 't': env["SLURM_PROCID"], 'u': env["SLURM_JOB_USER"], 'x': env["SLURM_JOB_NAME"],
	}
	if env["SLURM_STEP_ID"] != "" {
		values['J'] += "." + step
	}
	return placeholderPattern().ReplaceAllStringFunc(pattern, func(placeholder string) string {
		letter := placeholder[len(placeholder)-1]
		width, _ := strconv.Atoi(placeholder[1 : len(placeholder)-1])
		value := values[letter]
		if strings.Trim(value, "0123456789") != "" || letter == 'x' {
			return value
		}
		return strings.Repeat("0", max(min(width, 10)-len(value), 0)) + value
	})
}

var placeholderPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%\d*[%AajJNnstux]`) })

// openOutput opens a file for appending, so that a script and its steps can share it. It makes missing folders.
func openOutput(name string, truncates bool) (*os.File, error) {
	if strings.EqualFold(name, "none") {
		name = os.DevNull
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if truncates {
		flags |= os.O_TRUNC
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, err
	}
	return os.OpenFile(name, flags, 0o666)
}

// truncates reports whether output files start empty. By default they do, except after a requeue, which would lose the earlier output.
func truncates(openMode string, env schema.Environment) bool {
	mode := strings.ToLower(cmp.Or(openMode, env["SLURM_OPEN_MODE"]))
	return strings.HasPrefix(mode, "t") || mode == "" && env["SLURM_RESTART_COUNT"] == ""
}
