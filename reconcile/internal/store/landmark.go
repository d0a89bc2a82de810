package store

import (
	"cmp"
	"errors"
	"sync"
)

// ErrReplaced is an etcd that came back empty, with another cluster's records, or from a backup.
var ErrReplaced = errors.New("etcd no longer holds the records that this server last saw: bring back its data, or restart the server to accept what it holds now")

// landmark is the newest state of the records that this process has led or seen. Leading from an older
// or another one would drop acknowledged work, and give out job ids a second time.
type landmark struct {
	mutex     sync.Mutex
	cluster   ClusterID
	lastWrite int64
}

func (l *landmark) check(cluster ClusterID, lastWrite int64) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.cluster != "" && cluster != l.cluster || lastWrite < l.lastWrite {
		return ErrReplaced
	}
	return nil
}

func (l *landmark) advance(cluster ClusterID, lastWrite int64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.cluster, l.lastWrite = cluster, max(l.lastWrite, lastWrite)
}

// notice takes in what a server has read while it does not lead. A cluster of "" is the known one.
func (l *landmark) notice(cluster ClusterID, lastWrite int64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.cluster = cmp.Or(l.cluster, cluster); cluster == "" || cluster == l.cluster {
		l.lastWrite = max(l.lastWrite, lastWrite)
	}
}
