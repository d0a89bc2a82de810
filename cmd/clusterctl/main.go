// Command clusterctl plans and applies a shared cluster's configuration, and schedules its jobs.
package main

import (
	"os"

	"github.com/clusterctl/clusterctl/cmd/internal/command"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/early"
	"github.com/clusterctl/clusterctl/cmd/internal/hosting"
)

func main() {
	host := hosting.Host()
	early.Resume(host.Open)
	os.Exit(command.Execute(os.Args[1:], console.Standard(), host))
}
