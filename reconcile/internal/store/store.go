// Package store keeps a cluster's records in etcd, and is the only package that knows etcd.
//
// Anyone may Open a store and Load it. Only the winner of a Campaign writes, through its Term.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// requestTimeout bounds one call to etcd.
const requestTimeout = 10 * time.Second

// redial keeps an outage of etcd from outlasting its return. By default, gRPC's pauses grow to two minutes.
var redial = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
	MinConnectTimeout: requestTimeout,
}

// Options say where the records are.
type Options struct {
	// Dir holds an embedded etcd's data. The caller keeps every other process out of it.
	Dir string
	// Endpoints, if there are any, are those of an external etcd, which is used instead.
	Endpoints                 []string
	CAFile, CertFile, KeyFile string
}

// Store is a connection to a cluster's records. It is safe for concurrent use.
type Store struct {
	client *clientv3.Client
	// embedded is nil for an external etcd.
	embedded *embed.Etcd
	known    landmark
	// resigned is the lease of the last term that this store led.
	resigned atomic.Int64
}

// Open connects to etcd, or starts the embedded one. It writes no record, and refuses a
// store that a newer program has written to.
func Open(ctx context.Context, options Options) (*Store, error) {
	open, place := openEmbedded, "in "+options.Dir
	if len(options.Endpoints) > 0 {
		open, place = openExternal, "at "+strings.Join(options.Endpoints, ",")
	}
	store, err := open(ctx, options)
	if err == nil {
		if err = store.checkFormat(ctx); err != nil {
			_ = store.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use etcd %s: %w", place, err)
	}
	return store, nil
}

func (o Options) hasTLS() bool { return o.CAFile != "" || o.CertFile != "" || o.KeyFile != "" }

func openExternal(_ context.Context, options Options) (*Store, error) {
	config := clientv3.Config{
		Endpoints:            options.Endpoints,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: leaseTime,
		DialOptions:          []grpc.DialOption{grpc.WithConnectParams(redial)},
		Logger:               zap.NewNop(),
	}
	var err error
	if options.hasTLS() {
		for _, endpoint := range options.Endpoints {
			if strings.HasPrefix(endpoint, "http://") {
				return nil, fmt.Errorf("TLS files are given, but %s is not an https address", endpoint)
			}
		}
		files := transport.TLSInfo{TrustedCAFile: options.CAFile, CertFile: options.CertFile, KeyFile: options.KeyFile}
		if config.TLS, err = files.ClientConfig(); err != nil {
			return nil, fmt.Errorf("reading the TLS files: %w", err)
		}
	}
	client, err := clientv3.New(config)
	return &Store{client: client}, err
}

func openEmbedded(ctx context.Context, options Options) (*Store, error) {
	if options.Dir == "" || options.hasTLS() {
		return nil, errors.New("the embedded etcd needs a directory, and TLS files need an external etcd's endpoints")
	}
	config := embed.NewConfig()
	config.Dir = options.Dir
	config.ListenPeerUrls, config.ListenClientUrls, config.AdvertiseClientUrls = nil, nil, nil
	config.LogLevel = "panic"
	// A lone member still waits out an election before it serves.
	config.TickMs, config.ElectionMs = 20, 100
	config.AutoCompactionMode, config.AutoCompactionRetention = embed.CompactorModePeriodic, "5m"
	// No follower ever has to catch up, and a short log makes for a quick start.
	config.SnapshotCount, config.SnapshotCatchUpEntries = 1000, 10
	embedded, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-embedded.Server.ReadyNotify():
		return &Store{client: v3client.New(embedded.Server), embedded: embedded}, nil
	case <-embedded.Server.StopNotify():
		err = errors.New("it stopped as it started")
	case <-ctx.Done():
		err = ctx.Err()
	}
	embedded.Close()
	return nil, err
}

// Stopped is closed once the embedded etcd has stopped. For an external one it never is.
func (s *Store) Stopped() <-chan struct{} {
	if s.embedded == nil {
		return nil
	}
	return s.embedded.Server.StopNotify()
}

// Close ends the connection, and stops the embedded etcd.
func (s *Store) Close() error {
	err := s.client.Close()
	if s.embedded != nil {
		s.embedded.Close()
	}
	if errors.Is(err, context.Canceled) { // How a client with no connection reports success.
		return nil
	}
	return err
}

// checkFormat needs only two keys, since every transaction of every writer puts the sequence key.
func (s *Store) checkFormat(ctx context.Context) error {
	for _, key := range []string{identityKey, sequenceKey} {
		response, err := s.get(ctx, key)
		if err != nil {
			return err
		}
		for _, pair := range response.Kvs {
			if _, err := decode[struct{}](key, pair.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	bounded, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := s.client.Get(bounded, key, options...)
	return response, explainSilence(bounded, err)
}

// explainSilence adds a remedy to the error of a call that ran out of time.
func explainSilence(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer (is it running, and are its address and TLS files right?): %w", err)
	}
	return err
}
