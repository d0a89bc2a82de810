// Command clusterctl plans and applies a shared cluster's configuration, and schedules its jobs.
package main

import (
	"os"

	"github.com/clusterctl/clusterctl/cmd/internal/command"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
)

func main() {
	os.Exit(command.Execute(os.Args[1:], console.Standard()))
}
