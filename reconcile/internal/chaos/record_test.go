//go:build linux && cgo

package chaos

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const recordFolder = "records"

// taskScript takes a kernel lock for each of the task's GPUs and for its port. The kernel lets go
// of them with the task's last process, so a lock that is taken proves that two tasks overlap.
// It then works in steps and records each, which shows when it was really running.
// A step starts no process: it waits on a pipe that stays empty.
const taskScript = `
record() { echo "$1 $CLUSTERCTL_JOB_ID $CLUSTERCTL_TASK $CLUSTERCTL_ATTEMPT ${EPOCHREALTIME/[.,]} $CLUSTERCTL_NODE/$2" >>log; }
record start $CLUSTERCTL_ROLE
IFS=,
for held in $CLUSTERCTL_GPU_IDS $CLUSTERCTL_PORT_OWN; do
	exec {descriptor}>$CLUSTERCTL_NODE.$held
	flock --nonblock --conflict-exit-code 77 $descriptor
	case $? in 0) record hold $held ;; 77) record clash $held ;; *) exit 2 ;; esac
done
exec {empty}<> <(:)
for ((step = 0; step < $0; step++)); do
	read -t 0.2 -u $empty
	record step
	echo step $step
done
record end
exit $1
`

// untilStopped is longer than any run of the test.
const untilStopped = 1000 * time.Hour

func taskCommand(duration time.Duration, exitCode int) []string {
	return []string{"bash", "-c", taskScript, fmt.Sprint(int(duration / (200 * time.Millisecond))), fmt.Sprint(exitCode)}
}

func (c *cluster) makeRecordFolder() {
	check(c.t, os.Mkdir(c.path(recordFolder), 0o700))
	check(c.t, os.Chmod(c.path(recordFolder), 0o777))
}

type recordKind string

const (
	started recordKind = "start"
	held    recordKind = "hold"
	clashed recordKind = "clash"
	stepped recordKind = "step"
	ended   recordKind = "end"
)

// record is a line that a task wrote.
type record struct {
	attempt schema.AttemptID
	at      time.Time
	// place is the node, a slash, and the role, GPU or port if the line is about one.
	place string
}

// signsOfLife returns the records that show when each attempt ran, oldest first.
func signsOfLife(records map[recordKind][]record) []record {
	signs := slices.Concat(records[started], records[stepped], records[ended])
	slices.SortFunc(signs, func(a, b record) int { return a.at.Compare(b.at) })
	return signs
}

func (c *cluster) readRecords() map[recordKind][]record {
	text, err := os.ReadFile(c.path(recordFolder, "log"))
	check(c.t, err)
	records := map[recordKind][]record{}
	for line := range strings.Lines(string(text)) {
		var kind recordKind
		var next record
		var microseconds int64
		if _, err := fmt.Sscan(line, &kind, &next.attempt.Job, &next.attempt.Task, &next.attempt.Number, &microseconds, &next.place); err != nil {
			c.t.Fatalf("a task wrote %q: %v", line, err)
		}
		next.at = time.UnixMicro(microseconds)
		records[kind] = append(records[kind], next)
	}
	return records
}
