//go:build !unix

package slurm

import (
	"os"

	"github.com/clusterctl/clusterctl/schema"
)

var passedSignals = map[os.Signal]schema.Signal{os.Interrupt: "INT"}

func ignoreBackgroundReads() {}
