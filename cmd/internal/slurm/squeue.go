package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

var squeueOptions = slices.Concat(
	optionsOf("noheader/h format/o= Format/O= long/l sort/S= array/r all/a me user/u= users= jobs/j? name/n= partition/p= states/t= nodelist/w= local noconvert clusters/M="),
	ignored("there is nothing more to tell", "verbose/v"))

// recentlyEnded is how long squeue still knows a job that has ended, as Slurm does by default.
const recentlyEnded = 5 * time.Minute

func nothing[Row any](text string) func(Row) string { return func(Row) string { return text } }

var squeueFields = []field[record]{
	{letter: 'i', names: "jobarrayid", title: "JOBID", value: record.id},
	{letter: 'A', names: "jobid", title: "JOBID", value: record.rawID},
	{letter: 'F', names: "arrayjobid", title: "ARRAY_JOB_ID", value: func(r record) string { return r.job.ID.String() }},
	{letter: 'K', names: "arraytaskid", title: "ARRAY_TASK_ID", value: func(r record) string { return cmp.Or(r.memberList(), "N/A") }},
	{letter: 'P', names: "partition", title: "PARTITION", value: func(r record) string { return string(r.job.Queue) }},
	{letter: 'j', names: "name", title: "NAME", value: func(r record) string { return string(r.job.Name) }},
	{letter: 'u', names: "username", title: "USER", value: func(r record) string { return string(r.job.User) }},
	{letter: 't', names: "statecompact", title: "ST", value: func(r record) string { return stateCodes[r.state] }},
	{letter: 'T', names: "state", title: "STATE", value: func(r record) string { return string(r.state) }},
	{letter: 'M', names: "timeused", title: "TIME", value: func(r record) string { return shortSpan(r.elapsed()) }},
	{letter: 'l', names: "timelimit", title: "TIME_LIMIT", value: func(r record) string { return limitAs(r.job.TimeLimit, shortSpan, "UNLIMITED") }},
	{letter: 'L', names: "timeleft", title: "TIME_LEFT", value: func(r record) string {
		return limitAs(r.job.TimeLimit, func(limit time.Duration) string { return shortSpan(limit - r.elapsed()) }, "UNLIMITED")
	}},
	{letter: 'D', names: "numnodes", title: "NODES", value: func(r record) string { return strconv.Itoa(r.nodeCount()) }},
	{letter: 'C', names: "numcpus", title: "CPUS", value: func(r record) string { return strconv.Itoa(r.count(schema.CPU)) }},
	{letter: 'm', names: "minmemory", title: "MIN_MEMORY", value: func(r record) string { return formatMemory(r.job.Resources[schema.Memory]) }},
	{letter: 'b', names: "tres-per-node gres", title: "TRES_PER_NODE", value: func(r record) string {
		if gpus := r.job.Resources[schema.GPU]; gpus > 0 {
			return "gres:gpu:" + schema.GPU.Format(gpus)
		}
		return "N/A"
	}},
	{names: "tres-alloc", title: "TRES_ALLOC", value: record.tres},
	{letter: 'N', names: "nodelist", title: "NODELIST", value: func(r record) string { return compressHosts(r.nodes()) }},
	{letter: 'B', names: "batchhost", title: "EXEC_HOST", value: func(r record) string { return cmp.Or(string(r.first().Node), "n/a") }},
	{letter: 'r', names: "reason", title: "REASON", value: record.reason},
	{letter: 'R', names: "reasonlist", title: "NODELIST(REASON)", value: func(r record) string {
		if r.reason() != "None" {
			return "(" + r.reason() + ")"
		}
		return compressHosts(r.nodes())
	}},
	{letter: 'V', names: "submittime", title: "SUBMIT_TIME", value: func(r record) string { return stamp(r.job.SubmittedAt, "N/A") }},
	{letter: 'S', names: "starttime", title: "START_TIME", value: func(r record) string { return stamp(r.first().StartedAt, "N/A") }},
	{letter: 'e', names: "endtime", title: "END_TIME", value: func(r record) string { return stamp(cmp.Or(r.end(), r.first().Deadline), "N/A") }},
	{letter: 'Q', names: "prioritylong", title: "PRIORITY", value: func(r record) string { return strconv.Itoa(r.job.Priority) }},
	{letter: 'Z', names: "workdir", title: "WORK_DIR", value: func(r record) string { return r.job.Workdir }},
	{letter: 'E', names: "dependency", title: "DEPENDENCY", value: record.dependencies},
	{letter: 'a', names: "account", title: "ACCOUNT", value: nothing[record]("(null)")},
	{letter: 'q', names: "qos", title: "QOS", value: nothing[record]("(null)")},
}

// dependencies lists those that it still waits for.
func (r record) dependencies() string {
	var items []string
	for _, dependency := range r.job.Dependencies {
		for kind, requirement := range requirements {
			if requirement == dependency.Requires && dependency.Outcome == "" {
				items = append(items, fmt.Sprintf("%s:%s(unfulfilled)", kind, dependency.Job))
			}
		}
	}
	return cmp.Or(strings.Join(items, ","), "(null)")
}

func squeue(in *invocation, arguments []string) (int, error) {
	g, operands, err := in.parse(squeueOptions, arguments)
	if err != nil {
		return 0, err
	}
	// The list of -j may be the next word.
	if ids := slices.Concat(g.texts["jobs"], operands); len(ids) > 0 {
		g.texts["jobs"] = ids
	}
	if g.has("users") {
		g.texts["user"] = g.texts["users"]
	}
	f := readFilter(g, g.texts["jobs"], "states")
	if len(f.states) == 0 {
		f.states = []state{pending, running, completing}
	}
	if slices.ContainsFunc(f.states, func(each state) bool { return !each.isLive() }) {
		f.query.LiveSince = time.Now().Add(-recentlyEnded)
	}
	usual := cmp.Or(in.shell.Env["SQUEUE_FORMAT"], "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R")
	if g.has("long") {
		usual = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
	}
	columns := readColumns(g, squeueFields, usual)
	if g.err != nil {
		return 0, g.err
	}
	records, unknown, err := in.records(f)
	if err != nil {
		return 0, err
	}
	if len(f.ids) == 1 && len(unknown) == 1 {
		return 0, errUnknownJob
	}
	if g.has("array") {
		var singles []record
		for _, each := range records {
			singles = append(singles, each.singles()...)
		}
		records = singles
	}
	if g.refuse("sort", sortBy(records, cmp.Or(g.text("sort"), "P,t"), squeueFields)); g.err != nil {
		return 0, g.err
	}
	return 0, in.streams.Print(render(columns, records, !g.has("noheader")))
}
