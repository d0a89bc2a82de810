//go:build linux

package bench

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

var (
	bound   = flag.Uint64("bound", 30, "the `seconds` of CPU after which a bounded benchmark is stopped; 0 runs it in this process, as a profile needs")
	isChild = flag.Bool("child", false, "this is the process that bounded has started")
)

// bounded returns the figures of a benchmark, or reports that it is over the bound and returns nil.
// The bound includes the set-up. A scheduling pass cannot be interrupted, so the benchmark runs in
// a process of its own, which the kernel kills at the bound. For a profile, lift the bound:
//
//	go test -run '^$' -bench VariedCancel/full/memory -benchtime 1x -bound 0 -cpuprofile cpu.out
func bounded(b *testing.B, run func() map[string]float64) map[string]float64 {
	if *isChild {
		check(b, unix.Setrlimit(unix.RLIMIT_CPU, &unix.Rlimit{Cur: *bound, Max: *bound}))
	}
	if *isChild || *bound == 0 {
		return run()
	}
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(b.Name()), "/", "$/^") + "$"
	child := exec.Command(must(os.Executable())(b), "-child", fmt.Sprint("-bound=", *bound), "-test.run=^$", "-test.benchtime=1x", "-test.bench="+only)
	child.Env = append(os.Environ(), "TMPDIR="+b.TempDir()) // A killed child cannot remove its files.
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	printed, err := output(child)
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && !exit.Exited() {
		// The kernel counts in ticks, so it may kill a little early. Much earlier is another cause.
		if (exit.UserTime() + exit.SystemTime()).Seconds() > 0.8*float64(*bound) {
			report(b, map[string]float64{"s-bound-EXCEEDED": float64(*bound)})
			return nil
		}
	}
	if err != nil {
		b.Fatalf("%v%s", err, printed)
	}
	return figuresIn(b, printed)
}

// figuresIn reads a benchmark's result line: its name, 1 for the iterations, and each figure with its unit.
func figuresIn(b *testing.B, printed []byte) map[string]float64 {
	line := regexp.MustCompile(`(?m)^Benchmark\S+\s+1\t(.*)$`).FindSubmatch(printed)
	if line == nil {
		b.Fatalf("there is no result in:\n%s", printed)
	}
	figures := map[string]float64{}
	for column := range strings.SplitSeq(string(line[1]), "\t") {
		figure, unit, _ := strings.Cut(strings.TrimSpace(column), " ")
		figures[unit] = must(strconv.ParseFloat(figure, 64))(b)
	}
	return figures
}
