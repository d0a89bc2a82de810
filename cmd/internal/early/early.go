// Package early starts the commands that workflow tools run once for each job, and Slurm's, during its own initialisation.
//
// Go initialises packages in the order of their paths, each after its imports. So this one comes before
// etcd's, gRPC's and Prometheus's, which take as long as all the rest of a submit. If the command turns out
// to need them, since no server runs on its data directory, it lets the initialisation go on and waits for main.
package early

import (
	"context"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/clusterctl/clusterctl/cmd/internal/command"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/datadir"
	"github.com/clusterctl/clusterctl/cmd/internal/slurm"
)

var commands = []string{"run", "submit", "wait", "jobs", "logs", "cancel", "exec", "rsh"}

var (
	hasStarted bool
	// needsHost is closed when the command must open a store. opener then brings the means.
	needsHost = make(chan struct{})
	opener    = make(chan connect.Opener, 1)
)

func init() {
	if run := slurm.ProgramFor(os.Args); run != nil {
		go func() { os.Exit(run()) }()
		select {}
	}
	if len(os.Args) < 2 || !slices.Contains(commands, os.Args[1]) {
		return
	}
	hasStarted = true
	if os.Args[1] == "submit" { // It does one thing at a time, so threads for more would only have to be started and ended.
		runtime.GOMAXPROCS(1)
	}
	awaitOpener := sync.OnceValue(func() connect.Opener {
		runtime.SetDefaultGOMAXPROCS()
		close(needsHost)
		return <-opener
	})
	open := func(ctx context.Context, store *datadir.Store) (connect.Embedded, error) {
		return awaitOpener()(ctx, store)
	}
	go func() { os.Exit(command.Execute(os.Args[1:], console.Standard(), command.Host{Open: open})) }()
	<-needsHost
}

// Resume lets a command that has started go on, and then never returns.
func Resume(open connect.Opener) {
	if hasStarted {
		opener <- open
		select {}
	}
}
