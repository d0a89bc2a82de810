package connect

import (
	"errors"
	"fmt"
	"os"

	"github.com/clusterctl/clusterctl/cmd/internal/datadir"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Exists reports whether there is a cluster to ask: a server is named, or the data directory
// holds a cluster, or its server is just making one. It makes nothing.
func (t *Target) Exists() (bool, error) {
	if _, err := t.chosenLogin(); err != nil || t.Server() != "" {
		return err == nil, err
	}
	dir, err := t.Dir()
	if err != nil {
		return false, err
	}
	if isMade, err := dir.Exists(); !isMade {
		return false, err
	}
	_, err = dir.Endpoint()
	return dir.HasCluster() || !errors.Is(err, datadir.ErrNoServer), nil
}

// errNoCluster is for a command that has found nothing in the data directory, and no server named.
func errNoCluster(dir datadir.Dir) error {
	advice := "To use a cluster that exists, run `clusterctl login URL`. To start a new one there, run `clusterctl server --with-agent`, or `clusterctl apply`"
	if os.Getenv("CLUSTERCTL_JOB_ID") != "" && os.Getenv(api.TokenVariable) == "" {
		advice = "This task has no CLUSTERCTL_TOKEN, as on a node whose agent is of an older release: set that and CLUSTERCTL_SERVER in the job's env_file"
	}
	return fmt.Errorf("there is no cluster in %s, and no server is running there: name a server with CLUSTERCTL_SERVER or --server, or another directory with --data-dir\n%s", dir, advice)
}
