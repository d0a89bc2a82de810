package server

import "github.com/clusterctl/clusterctl/reconcile/internal/store"

// Etcd says how to reach an external etcd, and how any etcd is kept.
type Etcd struct {
	Endpoints                 []string
	CAFile, CertFile, KeyFile string
	User, Password            string
	// NoUpkeep leaves compaction, defragmenting and alarms to etcd's operator.
	NoUpkeep bool
	// KeepVersions is how many of the newest versions of the configuration stay. 0 means 1000.
	KeepVersions int
	// QuotaBytes bounds the database of the embedded etcd. 0 means 8 GiB.
	QuotaBytes int64
}

// storeOptions means the embedded etcd in dir, unless there are endpoints.
func (e Etcd) storeOptions(dir string) store.Options {
	return store.Options{
		Dir: dir, Endpoints: e.Endpoints, CAFile: e.CAFile, CertFile: e.CertFile, KeyFile: e.KeyFile,
		User: e.User, Password: e.Password, NoUpkeep: e.NoUpkeep, KeepVersions: max(e.KeepVersions, 0), QuotaBytes: e.QuotaBytes,
	}
}
