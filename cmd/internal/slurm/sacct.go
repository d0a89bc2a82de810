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

var sacctOptions = optionsOf(`allocations/X noheader/n parsable/p parsable2/P delimiter= format/o= fields= brief/b jobs/j= name= user/u= allusers/a
	partition/r= state/s= nodelist/N= starttime/S= endtime/E= local allclusters/L clusters/M= noconvert`)

// totalCPU is the time that its tasks have computed for, as far as their nodes have measured it.
func (r record) totalCPU() (total time.Duration) {
	for _, task := range r.tasks {
		if seconds := task.Used.CPUSeconds; seconds != nil {
			total += time.Duration(*seconds * float64(time.Second))
		}
	}
	return total
}

// peakMemory is the most that it has had on one node.
func (r record) peakMemory() (most schema.Quantity) {
	for _, task := range r.tasks {
		if peak := task.Used.PeakMemory; peak != nil {
			most = max(most, *peak)
		}
	}
	return most
}

var sacctFields = []field[record]{
	{names: "jobid", title: "JobID", width: -12, value: record.id},
	{names: "jobidraw", title: "JobIDRaw", width: -12, value: record.rawID},
	{names: "jobname", title: "JobName", width: 10, value: func(r record) string { return string(r.job.Name) }},
	{names: "partition", title: "Partition", width: 10, value: func(r record) string { return string(r.job.Queue) }},
	{names: "user", title: "User", width: 9, value: func(r record) string { return string(r.job.User) }},
	{names: "account", title: "Account", width: 10, value: nothing[record]("")},
	{names: "comment", title: "Comment", width: 14, value: nothing[record]("")},
	{names: "qos", title: "QOS", width: 10, value: nothing[record]("")},
	{names: "state", title: "State", width: 10, value: func(r record) string {
		if r.state == completing {
			return string(running)
		}
		return string(r.state)
	}},
	{names: "exitcode", title: "ExitCode", width: 8, value: func(r record) string { return fmt.Sprintf("%d:0", r.exitCode()) }},
	{names: "reason", title: "Reason", width: 22, value: record.reason},
	{names: "alloccpus", title: "AllocCPUS", width: 10, value: func(r record) string { return strconv.Itoa(r.count(schema.CPU)) }},
	{names: "ncpus", title: "NCPUS", width: 10, value: func(r record) string { return strconv.Itoa(r.count(schema.CPU)) }},
	{names: "reqcpus", title: "ReqCPUS", width: 8, value: func(r record) string { return strconv.Itoa(r.count(schema.CPU)) }},
	{names: "nnodes", title: "NNodes", width: 8, value: func(r record) string { return strconv.Itoa(r.nodeCount()) }},
	{names: "allocnodes", title: "AllocNodes", width: 10, value: func(r record) string { return strconv.Itoa(len(r.nodes())) }},
	{names: "nodelist", title: "NodeList", width: 15, value: func(r record) string { return cmp.Or(compressHosts(r.nodes()), "None assigned") }},
	{names: "alloctres", title: "AllocTRES", width: 10, value: record.tres},
	{names: "reqtres", title: "ReqTRES", width: 10, value: record.tres},
	{names: "reqmem", title: "ReqMem", width: 10, value: func(r record) string {
		return formatMemory(r.job.Resources[schema.Memory] * schema.Quantity(r.shares()))
	}},
	{names: "maxrss", title: "MaxRSS", width: 10, value: func(r record) string {
		if peak := r.peakMemory(); peak > 0 {
			return fmt.Sprintf("%dK", peak>>10)
		}
		return ""
	}},
	{names: "totalcpu", title: "TotalCPU", width: 10, value: func(r record) string { return longSpan(r.totalCPU()) }},
	{names: "cputime", title: "CPUTime", width: 10, value: func(r record) string { return longSpan(r.elapsed() * time.Duration(r.count(schema.CPU))) }},
	{names: "elapsed", title: "Elapsed", width: 10, value: func(r record) string { return longSpan(r.elapsed()) }},
	{names: "elapsedraw", title: "ElapsedRaw", width: 10, value: func(r record) string { return strconv.Itoa(int(r.elapsed().Seconds())) }},
	{names: "timelimit", title: "Timelimit", width: 10, value: func(r record) string { return limitAs(r.job.TimeLimit, longSpan, "UNLIMITED") }},
	{names: "submit", title: "Submit", width: 19, value: func(r record) string { return stamp(r.job.SubmittedAt, "Unknown") }},
	{names: "start", title: "Start", width: 19, value: func(r record) string { return stamp(r.first().StartedAt, "Unknown") }},
	{names: "end", title: "End", width: 19, value: func(r record) string { return stamp(r.end(), "Unknown") }},
	{names: "workdir", title: "WorkDir", width: 20, value: func(r record) string { return r.job.Workdir }},
}

// parseAccountingFormat reads one such as "JobID,JobName%30,State%-12".
func parseAccountingFormat(text string) (columns []column[record], _ error) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		name, width, hasWidth := strings.Cut(item, "%")
		found, err := findField(name, sacctFields)
		if hasWidth && err == nil {
			found.width, err = strconv.Atoi(width)
		}
		if err != nil {
			return nil, err
		}
		size := max(min(found.width, maxColumnSize), -maxColumnSize)
		columns = append(columns, column[record]{field: found, size: max(size, -size), isRight: size > 0})
	}
	return columns, nil
}

func sacct(in *invocation, arguments []string) (int, error) {
	g, err := in.parseOnlyOptions(sacctOptions, arguments)
	if err != nil {
		return 0, err
	}
	// Steps have no rows, so an id such as 12.0 finds nothing.
	ids := slices.DeleteFunc(selectionPattern().FindAllString(strings.Join(g.texts["jobs"], ","), -1), func(id string) bool { return strings.Contains(id, ".") })
	f, now := readFilter(g, ids, "state"), time.Now()
	moment := func(text string) (time.Time, error) { return parseMoment(text, now, false) }
	from, until := read(g, "starttime", moment), read(g, "endtime", moment)
	if from.IsZero() && len(f.ids) == 0 {
		from, _ = moment("today")
	}
	f.query.LiveSince, f.query.Mine = from, !g.has("user") && !g.has("allusers")
	format := cmp.Or(in.shell.Env["SACCT_FORMAT"], "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode")
	if g.has("brief") {
		format = "JobID,State,ExitCode"
	}
	columns, err := parseAccountingFormat(cmp.Or(strings.Join(slices.Concat(g.texts["format"], g.texts["fields"]), ","), format))
	if err = cmp.Or(g.err, err); err != nil {
		return 0, err
	}
	if slices.Contains(f.states, running) {
		f.states = append(f.states, completing)
	}
	var records []record
	if len(ids) > 0 || !g.has("jobs") {
		records, _, err = in.records(f)
	}
	if err != nil {
		return 0, err
	}
	records = slices.DeleteFunc(records, func(r record) bool {
		// The clock of this machine may be behind the cluster's, so "now" leaves out nothing.
		return !r.end().IsZero() && r.end().Before(from) || !until.IsZero() && until.Before(now) && r.job.SubmittedAt.After(until)
	})
	slices.SortStableFunc(records, func(a, b record) int {
		if a.job.ID != b.job.ID || !a.job.Array {
			return cmp.Compare(a.job.ID, b.job.ID)
		}
		return cmp.Compare(a.members.At(0), b.members.At(0))
	})
	if g.has("parsable") || g.has("parsable2") {
		return 0, in.streams.Print(renderParsable(g, columns, records))
	}
	return 0, in.streams.Print(renderAccounts(columns, records, !g.has("noheader")))
}

func renderParsable(g *given, columns []column[record], records []record) string {
	for index := range columns {
		columns[index].size = 0
		if index < len(columns)-1 || !g.has("parsable2") {
			columns[index].suffix = cmp.Or(g.text("delimiter"), "|")
		}
	}
	return render(columns, records, !g.has("noheader"))
}

// renderAccounts underlines the header, and marks a value that it cuts with "+".
func renderAccounts(columns []column[record], records []record, hasHeader bool) string {
	rule := ""
	for index, each := range columns {
		columns[index].suffix = " "
		columns[index].value = func(r record) string {
			if text := []rune(each.value(r)); each.size > 0 && len(text) > each.size {
				return string(text[:each.size-1]) + "+"
			}
			return each.value(r)
		}
		rule += strings.Repeat("-", each.size) + " "
	}
	if !hasHeader {
		return render(columns, records, false)
	}
	return render(columns, nil, true) + rule + "\n" + render(columns, records, false)
}
