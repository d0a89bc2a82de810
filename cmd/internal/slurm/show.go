package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// show is `scontrol show`.
func (in *invocation) show(words []string, isOneLine bool) (err error) {
	if len(words) == 0 {
		return errors.New("name what to show: hostnames, hostlist, job, node, partition or config")
	}
	entity, name, hasName := strings.Cut(words[0], "=")
	names := words[1:]
	if hasName {
		names = append([]string{name}, names...)
	}
	var blocks [][]string
	switch entity = strings.TrimSuffix(strings.ToLower(entity), "s"); entity {
	case "hostname", "host", "hostlist", "hostlistsorted":
		return in.showHosts(entity, names)
	case "config":
		return in.streams.Print(configuration)
	case "job", "jobid":
		blocks, err = in.describeJobs(names)
	case "node":
		blocks, err = in.describeNodes(names)
	case "partition":
		blocks, err = in.describePartitions(names)
	default:
		return fmt.Errorf("showing %.40q is not supported", words[0])
	}
	var text strings.Builder
	for _, lines := range blocks {
		for index, line := range lines {
			lines[index] = console.Safe(line)
		}
		if isOneLine {
			text.WriteString(strings.Join(lines, " ") + "\n")
		} else {
			text.WriteString(strings.Join(lines, "\n   ") + "\n\n")
		}
	}
	return cmp.Or(err, in.streams.Print(text.String()))
}

// configuration has the settings of Slurm's that programs look up, with the values that describe these commands.
var configuration = fmt.Sprintf(`Configuration data
AccountingStorageType   = accounting_storage/slurmdbd
KillWait                = %d sec
MaxArraySize            = %d
MinJobAge               = %d sec
MpiDefault              = none
SelectType              = select/cons_tres
SLURM_VERSION           = %s
`, killWait/time.Second, maxArraySize, recentlyEnded/time.Second, version)

// maxArraySize is the most tasks that a job has.
const maxArraySize = 100_000

func (in *invocation) showHosts(entity string, lists []string) error {
	names, err := readHosts(cmp.Or(strings.Join(lists, ","), in.shell.Env["SLURM_JOB_NODELIST"]))
	if err == nil && len(names) == 0 {
		err = errors.New("the host list is empty")
	}
	if err != nil {
		return err
	}
	if entity == "hostlistsorted" {
		slices.SortFunc(names, compareHosts)
	}
	if strings.HasPrefix(entity, "hostlist") {
		return in.streams.Print(compressHosts(names) + "\n")
	}
	var text strings.Builder
	for _, name := range names {
		text.WriteString(string(name) + "\n")
	}
	return in.streams.Print(text.String())
}

func (in *invocation) describeJobs(ids []string) (blocks [][]string, err error) {
	var records []record
	if len(ids) == 0 {
		records, _, err = in.records(recordFilter{})
	} else {
		records, _, err = in.namedRecords(ids)
	}
	for _, r := range records {
		job, array := r.job, ""
		if job.Array {
			array = fmt.Sprintf("ArrayJobId=%s ArrayTaskId=%s ", job.ID, r.memberList())
		}
		blocks = append(blocks, append([]string{
			fmt.Sprintf("JobId=%s %sJobName=%s", r.rawID(), array, job.Name),
			fmt.Sprintf("UserId=%s Nice=%d", job.User, -job.Priority),
			fmt.Sprintf("JobState=%s Reason=%s Dependency=%s", r.state, r.reason(), r.dependencies()),
			fmt.Sprintf("Restarts=%d ExitCode=%d:0", max(r.first().Attempt-1, 0), r.exitCode()),
			fmt.Sprintf("RunTime=%s TimeLimit=%s", longSpan(r.elapsed()), limitAs(job.TimeLimit, longSpan, "UNLIMITED")),
			"SubmitTime=" + stamp(job.SubmittedAt, "Unknown"),
			fmt.Sprintf("StartTime=%s EndTime=%s", stamp(r.first().StartedAt, "Unknown"), stamp(cmp.Or(r.end(), r.first().Deadline), "Unknown")),
			"Partition=" + string(job.Queue),
			"NodeList=" + cmp.Or(compressHosts(r.nodes()), "(null)"),
			"BatchHost=" + cmp.Or(string(r.first().Node), "(null)"),
			fmt.Sprintf("NumNodes=%d NumCPUs=%d", r.nodeCount(), r.count(schema.CPU)),
			"TRES=" + r.tres(),
			"WorkDir=" + job.Workdir,
		}, in.describeFiles(r, len(ids) > 0)...))
	}
	return blocks, err
}

// describeFiles names a batch job's script and output, which only its user can look up. Scripts find their own folder by Command.
func (in *invocation) describeFiles(r record, wasNamed bool) []string {
	cluster, err := in.dial()
	if err != nil || !wasNamed {
		return nil
	}
	env, _ := cluster.Env(in.ctx, client.ByID(r.job.ID))
	contents, isFound := takeParcel(env)
	if !isFound || contents.Script == nil {
		return nil
	}
	first := r.first()
	if r.job.Array {
		first.Index = r.members.At(0)
	}
	maps.Copy(env, runningVariables(*r.job, []api.Task{first}, 1))
	env["SLURMD_NODENAME"], env["SLURM_NODEID"], env["SLURM_PROCID"] = string(first.Node), "0", "0"
	locate := func(pattern string) string {
		name := expandFileName(pattern, env)
		if path.IsAbs(name) {
			return name
		}
		return path.Join(r.job.Workdir, name)
	}
	return []string{"Command=" + cmp.Or(contents.Source, "(null)"), "StdErr=" + locate(cmp.Or(contents.Error, contents.Output)), "StdOut=" + locate(contents.Output)}
}

func (in *invocation) describeNodes(lists []string) (blocks [][]string, _ error) {
	wanted, err := expandHosts(strings.Join(lists, ","))
	cluster, dialErr := in.dial()
	if err = cmp.Or(err, dialErr); err != nil {
		return nil, err
	}
	nodes, err := cluster.Nodes(in.ctx)
	for _, node := range nodes {
		if len(wanted) > 0 && !slices.Contains(wanted, node.Name) {
			continue
		}
		allocated, total := countCPUs(node)
		long, _ := nodeState(node)
		lines := []string{
			"NodeName=" + string(node.Name),
			fmt.Sprintf("CPUAlloc=%d CPUTot=%d", allocated, total),
			"AvailableFeatures=" + cmp.Or(node.Attributes[featuresAttribute], "(null)"),
			"Gres=" + gresOf(node),
			fmt.Sprintf("NodeAddr=%s NodeHostName=%s", node.Address, node.Name),
			fmt.Sprintf("RealMemory=%d AllocMem=%d", node.Capacity[schema.Memory]>>20, node.Allocated[schema.Memory]>>20),
			"State=" + strings.ToUpper(long),
		}
		if why := whyDown(node); why != "" {
			lines = append(lines, "Reason="+why)
		}
		blocks = append(blocks, lines)
	}
	if err == nil && len(blocks) == 0 && len(wanted) > 0 {
		err = fmt.Errorf("node %s not found", wanted[0])
	}
	return blocks, err
}

func (in *invocation) describePartitions(names []string) (blocks [][]string, _ error) {
	partitions, err := in.partitions()
	for _, p := range partitions {
		if len(names) == 0 || slices.Contains(names, string(p.Name)) {
			blocks = append(blocks, []string{
				"PartitionName=" + string(p.Name),
				fmt.Sprintf("Default=%s MaxTime=%s", map[bool]string{true: "YES", false: "NO"}[p.Default], limitAs(p.MaxTimeLimit, longSpan, "UNLIMITED")),
				"Nodes=" + p.nodeList(),
				fmt.Sprintf("State=%s TotalNodes=%d", strings.ToUpper(p.availability()), len(p.nodes)),
			})
		}
	}
	if err == nil && len(blocks) == 0 && len(names) > 0 {
		err = fmt.Errorf("partition %.60s not found", names[0])
	}
	return blocks, err
}
