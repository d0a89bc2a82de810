// Command clusterctl plans and applies a shared cluster's configuration, and schedules its jobs.
package main

import (
	"os"
	"runtime/debug"

	"github.com/clusterctl/clusterctl/cmd/internal/command"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
)

func main() {
	// Initialisation leaves the heap just short of its first collection, which would be a sixth of these commands' work.
	if len(os.Args) > 1 && (os.Args[1] == "run" || os.Args[1] == "submit") && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	os.Exit(command.Execute(os.Args[1:], console.Standard()))
}
