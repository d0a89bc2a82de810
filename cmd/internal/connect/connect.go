package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/clusterctl/clusterctl/cmd/internal/collector"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/datadir"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

// Cluster is an open way to a cluster.
type Cluster struct {
	*client.Client
	// Place is the server's URL or a list of them, or the data directory if no server runs.
	Place string
}

// Embedded is a server in this process that listens nowhere, and schedules nothing.
type Embedded interface {
	Transport() http.RoundTripper
	Close() error
}

// Opener starts an Embedded on a store that is locked.
type Opener func(context.Context, *datadir.Store) (Embedded, error)

// Use calls use with the cluster. If the local data directory is meant and no server runs
// there, this process serves it for that long, and schedules nothing. It makes no cluster.
func (t *Target) Use(ctx context.Context, streams *console.Console, use func(Cluster) error) error {
	if dir, err := t.Dir(); err == nil && dir.HasCluster() {
		return t.UseOrMake(ctx, streams, use)
	}
	cluster, err := t.Dial(ctx, streams) // A server is named, or may be about to start.
	if err != nil {
		return err
	}
	return use(cluster)
}

// UseOrMake is Use that makes a cluster in the data directory if there is none.
func (t *Target) UseOrMake(ctx context.Context, streams *console.Console, use func(Cluster) error) error {
	t.noteUnusedLogin(streams)
	if t.Server() != "" {
		cluster, err := t.Dial(ctx, streams)
		if err != nil {
			return err
		}
		return use(cluster)
	}
	dir, token, err := t.local()
	if err != nil {
		return err
	}
	var cluster Cluster
	var store *datadir.Store
	isNew := !dir.HasCluster()
	err = dir.Await(ctx, noteTo(streams), func() (err error) {
		if cluster, err = dialLocal(dir, token); errors.Is(err, datadir.ErrNoServer) {
			store, err = lockEmbedded(dir)
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case store == nil:
		return use(cluster)
	case isNew:
		streams.Notef("Made a new, empty cluster in %s. To use another, set CLUSTERCTL_SERVER, or pass --server or --data-dir.", dir)
	}
	return t.useEmbedded(ctx, streams, dir, store, token, func() error { return nil }, use)
}

// UseAfter calls prepare, and then Use. If that would open a cluster that exists, and need not wait
// for it, the opening goes on while prepare works.
func (t *Target) UseAfter(ctx context.Context, streams *console.Console, prepare func() error, use func(Cluster) error) error {
	t.noteUnusedLogin(streams)
	if dir, token, err := t.local(); err == nil && t.Server() == "" && dir.HasCluster() {
		if _, err := dir.Endpoint(); errors.Is(err, datadir.ErrNoServer) {
			if store, err := lockEmbedded(dir); err == nil {
				return t.useEmbedded(ctx, streams, dir, store, token, prepare, use)
			}
		}
	}
	if err := prepare(); err != nil {
		return err
	}
	return t.Use(ctx, streams, use)
}

// Dial returns the cluster of a running server, for a command that would hang without one.
func (t *Target) Dial(ctx context.Context, streams *console.Console) (Cluster, error) {
	if t.Server() != "" && t.dataDir != "" {
		streams.Warnf("--data-dir is not used, since a server is named")
	}
	t.noteUnusedLogin(streams)
	return t.DialKeepingState(ctx, streams)
}

// DialKeepingState is Dial for a command that uses the data directory with a named server too.
func (t *Target) DialKeepingState(ctx context.Context, streams *console.Console) (Cluster, error) {
	if t.Server() != "" {
		return t.dialNamed(streams)
	}
	dir, token, err := t.local()
	if err != nil {
		return Cluster{}, err
	}
	var cluster Cluster
	err = dir.AwaitServer(ctx, noteTo(streams), func() (err error) {
		cluster, err = dialLocal(dir, token)
		return err
	})
	switch {
	case !errors.Is(err, datadir.ErrNoServer):
		return cluster, err
	case !dir.HasCluster():
		return Cluster{}, errNoCluster(dir)
	default:
		advice := fmt.Errorf("%w, and this command needs one: start it with `clusterctl server --with-agent`, or name another with CLUSTERCTL_SERVER, --server or --data-dir", err)
		return Cluster{}, cmp.Or(dir.CheckEmbedded(), advice)
	}
}

func noteTo(streams *console.Console) func(string) {
	return func(message string) { streams.Notef("%s", message) }
}

func (t *Target) local() (datadir.Dir, api.Token, error) {
	dir, dirErr := t.Dir()
	token, tokenErr := t.GivenToken()
	_, loginErr := t.chosenLogin()
	return dir, token, errors.Join(dirErr, tokenErr, loginErr)
}

func (t *Target) dialNamed(streams *console.Console) (Cluster, error) {
	token, err := t.serverToken()
	if err != nil {
		return Cluster{}, err
	}
	calls, err := client.New(client.Options{Server: t.Server(), Token: token, OnNewCA: t.followRotation(streams, token)})
	return Cluster{Client: calls, Place: t.Server()}, err
}

// dialLocal looks up the directory's server for each request. It may come back on another port,
// and a stranger may take its old one.
func dialLocal(dir datadir.Dir, token api.Token) (Cluster, error) {
	endpoint, err := dir.Endpoint()
	if err != nil {
		return Cluster{}, err
	}
	admin, err := dir.Token()
	if err != nil && token == "" {
		return Cluster{}, err
	}
	// An operator's certificate need not name the endpoint, and the cluster's own CA holds anywhere.
	if _, own := admin.Split(); own != "" {
		token = cmp.Or(token, admin).Trusting(own)
	}
	calls, err := client.New(client.Options{Server: endpoint, Locate: dir.Endpoint, Token: cmp.Or(token, admin)})
	return Cluster{Client: calls, Place: endpoint}, err
}

func lockEmbedded(dir datadir.Dir) (*datadir.Store, error) {
	if err := cmp.Or(dir.Create(), dir.CheckEmbedded()); err != nil {
		return nil, err
	}
	return dir.LockStore()
}

// useEmbedded unlocks the store when it is done.
func (t *Target) useEmbedded(
	ctx context.Context, streams *console.Console, dir datadir.Dir, store *datadir.Store, token api.Token, prepare func() error, use func(Cluster) error,
) (err error) {
	defer func() { err = errors.Join(err, store.Unlock()) }()
	pacing, stopPacing := context.WithCancel(ctx)
	defer stopPacing()
	collector.PaceCommand(pacing)
	start := sync.OnceValues(func() (Embedded, error) { return t.Open(ctx, store) })
	go func() {
		defer func() { _ = recover() }() // The call below repeats a panic, where it can be reported.
		_, _ = start()
	}()
	if err = prepare(); err == nil && !t.toldOfNoServer {
		streams.Notef("No server is running on %s, so nothing runs until one does: `clusterctl server --with-agent`.", dir)
		t.toldOfNoServer = true
	}
	embedded, startErr := start()
	if startErr != nil {
		return cmp.Or(err, fmt.Errorf("cannot open the cluster in %s: %w", dir, startErr))
	}
	if err == nil {
		var calls *client.Client
		if calls, err = client.New(client.Options{Server: "http://localhost", Token: cmp.Or(token, store.AdminToken), Transport: embedded.Transport()}); err == nil {
			err = use(Cluster{Client: calls, Place: string(dir)})
		}
	}
	return errors.Join(err, embedded.Close())
}
