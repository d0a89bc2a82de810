// Command traces turns two public traces into the files that `clusterctl simulate` reads.
// README.md says where to get them.
package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

const usage = `usage: traces alibaba [-packing SEED [-favour KIND]] NODES.csv PODS.csv DIRECTORY
       traces philly [-time-limits] JOBS.csv DIRECTORY`

// scenario is what is written: cluster.hcl, fleet.csv and jobs.csv.
type scenario struct {
	configuration string
	fleet, jobs   [][]string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	if len(arguments) == 0 {
		return errors.New(usage)
	}
	flags := flag.NewFlagSet(arguments[0], flag.ContinueOnError)
	var inputs int
	var convert func() (scenario, error)
	switch arguments[0] {
	case "alibaba":
		var seed uint64
		flags.Func("packing", "write the packing experiment with this `SEED`, and not the trace as it happened", func(text string) (err error) {
			if seed, err = strconv.ParseUint(text, 10, 64); err != nil || seed == 0 {
				return errors.New("a seed is a whole number from 1 up")
			}
			return nil
		})
		favour := flags.String("favour", "", "give the experiment more pods of one `KIND`: fractions, multi-gpu or cpu-only")
		inputs, convert = 2, func() (scenario, error) { return alibaba(flags.Arg(0), flags.Arg(1), seed, kind(*favour)) }
	case "philly":
		timeLimits := flags.Bool("time-limits", false, "give each job its duration as its time limit")
		inputs, convert = 1, func() (scenario, error) { return philly(flags.Arg(0), *timeLimits) }
	default:
		return errors.New(usage)
	}
	if flags.Parse(arguments[1:]) != nil || flags.NArg() != inputs+1 {
		return errors.New(usage)
	}
	converted, err := convert()
	if err != nil {
		return err
	}
	return converted.write(flags.Arg(inputs))
}

// heading starts cluster.hcl, and marks a directory whose files may be replaced.
const heading = "# Written by examples/traces.\n"

func (s scenario) write(directory string) error {
	entries, _ := os.ReadDir(directory)
	if old, _ := os.ReadFile(filepath.Join(directory, "cluster.hcl")); len(entries) > 0 && !bytes.HasPrefix(old, []byte(heading)) {
		return fmt.Errorf("%s holds other files; give a new or empty directory", directory)
	}
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(directory, "cluster.hcl"), []byte(heading+s.configuration), 0o644),
		writeTable(filepath.Join(directory, "fleet.csv"), s.fleet),
		writeTable(filepath.Join(directory, "jobs.csv"), s.jobs))
}

func writeTable(path string, rows [][]string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(csv.NewWriter(file).WriteAll(rows), file.Close())
}
