package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
)

const (
	// embeddedQuota is the most that etcd advises.
	embeddedQuota = 8 << 30
	// logFileBytes is what etcd sets aside for each file of its log, always one file ahead.
	logFileBytes = 64 << 20
	// leastFreeBytes keeps etcd from ever meeting a full disk, which it does not survive.
	leastFreeBytes = logFileBytes + 16<<20
	// leastToDeleteBytes does for a transaction that only deletes, and for a compaction.
	leastToDeleteBytes = leastFreeBytes - logFileBytes
	// headroomBytes is the least that is set aside for the database to grow into.
	headroomBytes = 4 << 20
	// snapshotEntries is how many writes lie between two of etcd's snapshots, from which it replays its log.
	snapshotEntries = 1000
	// releaseInterval is how often the database's pages leave resident memory. Compactions and backups bring them all back.
	releaseInterval = time.Minute
)

// embeddedEtcd is an etcd in this process, and the way to call it.
type embeddedEtcd struct {
	// KVClient is nil: the store streams no ranges.
	pb.KVClient
	options Options
	// stopped is closed once etcd has failed, and failure says why.
	stopped chan struct{}
	failure error
	fail    func(error)
	// releaseDue wakes keepReleasing.
	releaseDue chan struct{}

	// running is held for writing to replace what follows.
	running sync.RWMutex
	etcd    *embed.Etcd
	kv      pb.KVServer
	// lacksLogFile is set if etcd started with no room for its next log file. Only a restart makes it try again.
	lacksLogFile atomic.Bool
	// reserved is the size up to which the database's file has room set aside.
	reserved atomic.Int64
}

func openEmbedded(ctx context.Context, options Options) (*Store, error) {
	if options.Dir == "" || options.hasTLS() || options.User != "" {
		return nil, errors.New("the embedded etcd needs a directory, and TLS files and a user need an external etcd's endpoints")
	}
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	e := &embeddedEtcd{options: options, stopped: make(chan struct{}), releaseDue: make(chan struct{}, 1)}
	var once sync.Once
	e.fail = func(err error) {
		once.Do(func() {
			e.failure = err
			close(e.stopped)
		})
	}
	if _, err := os.Stat(filepath.Join(options.Dir, "member", "wal")); err != nil {
		if err := e.checkDisk(2*logFileBytes + leastFreeBytes); err != nil {
			return nil, err
		}
	}
	if _, err := survive(e, func() (struct{}, error) { return struct{}{}, e.start(ctx) }); err != nil {
		return nil, err
	}
	client := clientv3.NewCtxClient(context.Background())
	client.KV = clientv3.NewKVFromKVClient(e, client)
	return &Store{client: client, embedded: e, options: options}, nil
}

func (e *embeddedEtcd) start(ctx context.Context) error {
	config := embed.NewConfig()
	config.Dir = e.options.Dir
	config.ListenPeerUrls, config.ListenClientUrls, config.AdvertiseClientUrls = nil, nil, nil
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewNopCore(), zap.WithFatalHook(e), zap.WithPanicHook(e)))
	// A lone member still waits out an election before it serves.
	config.TickMs, config.ElectionMs = 20, 100
	config.QuotaBackendBytes = cmp.Or(e.options.QuotaBytes, embeddedQuota)
	// No follower ever has to catch up, and a start reads each file of the log. etcd keeps those since its last snapshot in any case.
	config.SnapshotCount, config.SnapshotCatchUpEntries, config.MaxWalFiles = snapshotEntries, 10, 1
	e.lacksLogFile.Store(e.checkDisk(leastFreeBytes) != nil)
	// As it starts, etcd gives up the unused end of its log and takes it back. On a full disk, the
	// next log file would take that room in between, unless a folder stands in its place.
	nextLog := filepath.Join(e.options.Dir, "member", "wal", "0.tmp")
	if _ = os.Remove(nextLog); e.lacksLogFile.Load() && os.Mkdir(nextLog, 0o700) == nil {
		defer func() { _ = os.Remove(nextLog) }()
	}
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	select {
	case <-etcd.Server.ReadyNotify():
		e.etcd, e.kv = etcd, v3rpc.NewQuotaKVServer(etcd.Server)
		go e.watch(etcd)
		etcd.Server.GoAttach(func() { e.keepReleasing(etcd) })
		return nil
	case <-etcd.Server.StopNotify():
		err = errors.New("it stopped as it started")
	case <-ctx.Done():
		err = ctx.Err()
	}
	etcd.Close()
	return err
}

func (e *embeddedEtcd) watch(etcd *embed.Etcd) {
	<-etcd.Server.StopNotify()
	e.running.RLock()
	defer e.running.RUnlock()
	if e.etcd == etcd {
		e.fail(errors.New("the embedded etcd has stopped"))
	}
}

// keepReleasing keeps the database out of resident memory. etcd maps all of it and reads it once, but most
// is finished jobs, which are seldom read again. It must run under GoAttach, so that etcd closes the file only after it has returned.
func (e *embeddedEtcd) keepReleasing(etcd *embed.Etcd) {
	for {
		select {
		case <-e.releaseDue:
		case <-time.After(releaseInterval):
		case <-etcd.Server.StoppingNotify():
			return
		}
		// While this lock is held, etcd can neither commit nor defragment, so the file stays mapped where it is.
		reading := etcd.Server.Backend().ReadTx()
		reading.RLock()
		releaseMapped(e.databasePath())
		reading.RUnlock()
	}
}

// releaseSoon follows a read that has touched much of the database.
func (e *embeddedEtcd) releaseSoon() {
	select {
	case e.releaseDue <- struct{}{}:
	default:
	}
}

func (e *embeddedEtcd) databasePath() string {
	return filepath.Join(e.options.Dir, "member", "snap", "db")
}

// OnWrite takes the place of etcd's exit or panic. It never returns, so that etcd does nothing more.
func (e *embeddedEtcd) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	cause := entry.Message
	for _, field := range fields {
		if err, isError := field.Interface.(error); isError {
			cause += ": " + err.Error()
		}
	}
	e.fail(fmt.Errorf("the embedded etcd has stopped (%s): check the disk of %s for room and faults, and start again. Tasks run on", cause, e.options.Dir))
	select {}
}

// survive runs a call of etcd, which may never return once etcd has failed.
func survive[Answer any](e *embeddedEtcd, call func() (Answer, error)) (none Answer, _ error) {
	select {
	case <-e.stopped:
		return none, e.failure
	default:
	}
	done := make(chan outcome[Answer], 1)
	go func() {
		answer, err := call()
		done <- outcome[Answer]{answer: answer, err: err}
	}()
	select {
	case result := <-done:
		return result.answer, result.err
	case <-e.stopped:
		return none, e.failure
	}
}

func callEmbedded[Answer any](e *embeddedEtcd, call func() (Answer, error)) (Answer, error) {
	answer, err := survive(e, func() (Answer, error) {
		e.running.RLock()
		defer e.running.RUnlock()
		return call()
	})
	if errors.Is(err, rpctypes.ErrGRPCNoSpace) {
		err = fmt.Errorf("%w: the embedded etcd has reached its quota. If this lasts, restart the server with a higher --etcd-quota", ErrNoSpace)
	}
	return answer, err
}

func (e *embeddedEtcd) Range(ctx context.Context, request *pb.RangeRequest, _ ...grpc.CallOption) (*pb.RangeResponse, error) {
	return callEmbedded(e, func() (*pb.RangeResponse, error) { return e.kv.Range(ctx, request) })
}

func (e *embeddedEtcd) Txn(ctx context.Context, request *pb.TxnRequest, _ ...grpc.CallOption) (*pb.TxnResponse, error) {
	operations := slices.Concat(request.Success, request.Failure)
	isWrite := slices.ContainsFunc(operations, func(operation *pb.RequestOp) bool { return operation.GetRequestPut() != nil })
	var err error
	if isWrite {
		err = e.readyToWrite(ctx)
	} else if slices.ContainsFunc(operations, func(operation *pb.RequestOp) bool { return operation.GetRequestRange() == nil }) {
		err = e.checkDisk(leastToDeleteBytes)
	}
	if err != nil {
		return nil, err
	}
	return callEmbedded(e, func() (*pb.TxnResponse, error) {
		if isWrite {
			e.keepHeadroom()
		}
		return e.kv.Txn(ctx, request)
	})
}

// keepHeadroom covers a disk that fills all at once: etcd writes its database a while after it has answered.
func (e *embeddedEtcd) keepHeadroom() {
	if size := e.etcd.Server.Backend().Size(); size+headroomBytes > e.reserved.Load() {
		e.reserved.Store(size + 2*headroomBytes)
		reserve(e.databasePath(), size+2*headroomBytes)
	}
}

// Put and DeleteRange go through Txn, which checks the disk.
func (e *embeddedEtcd) Put(ctx context.Context, request *pb.PutRequest, _ ...grpc.CallOption) (*pb.PutResponse, error) {
	response, err := e.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: request}}}})
	return &pb.PutResponse{Header: response.GetHeader()}, err
}

func (e *embeddedEtcd) DeleteRange(ctx context.Context, request *pb.DeleteRangeRequest, _ ...grpc.CallOption) (*pb.DeleteRangeResponse, error) {
	response, err := e.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: request}}}})
	return &pb.DeleteRangeResponse{Header: response.GetHeader()}, err
}

func (e *embeddedEtcd) Compact(ctx context.Context, request *pb.CompactionRequest, _ ...grpc.CallOption) (*pb.CompactionResponse, error) {
	if err := e.checkDisk(leastToDeleteBytes); err != nil {
		return nil, err
	}
	return callEmbedded(e, func() (*pb.CompactionResponse, error) { return e.kv.Compact(ctx, request) })
}

func (e *embeddedEtcd) readyToWrite(ctx context.Context) error {
	if err := e.checkDisk(e.leastToWrite()); err != nil || !e.lacksLogFile.Load() {
		return err
	}
	_, err := survive(e, func() (struct{}, error) {
		e.running.Lock()
		defer e.running.Unlock()
		if !e.lacksLogFile.Load() {
			return struct{}{}, nil
		}
		e.etcd.Close()
		err := e.start(context.WithoutCancel(ctx))
		if err != nil {
			e.fail(fmt.Errorf("the embedded etcd did not start again: %w", err))
		}
		return struct{}{}, err
	})
	return cmp.Or(err, e.checkDisk(leastFreeBytes))
}

// leastToWrite leaves out the room for the database to grow while that has plenty inside. So a
// database that has filled its disk, and is too large to defragment there, goes on once jobs have expired.
func (e *embeddedEtcd) leastToWrite() uint64 {
	e.running.RLock()
	defer e.running.RUnlock()
	if backend := e.etcd.Server.Backend(); !e.lacksLogFile.Load() && backend.Size()-backend.SizeInUse() > 2*leastToDeleteBytes {
		return logFileBytes + 1<<20
	}
	return leastFreeBytes
}

func (e *embeddedEtcd) checkDisk(neededBytes uint64) error {
	if free, known := freeBytes(e.options.Dir); known && free < neededBytes {
		return fmt.Errorf("%w: the disk of %s has less than the %d MiB free that the embedded etcd needs. Make room there", ErrNoSpace, e.options.Dir, neededBytes>>20)
	}
	return nil
}

// reclaim gives back what compaction has freed, and readies etcd for writes.
func (e *embeddedEtcd) reclaim(ctx context.Context, isDue bool) error {
	_, err := survive(e, func() (struct{}, error) {
		e.running.Lock()
		defer e.running.Unlock()
		return struct{}{}, errors.Join(e.defragment(isDue), e.disarm(ctx))
	})
	return err
}

func (e *embeddedEtcd) defragment(isDue bool) error {
	backend := e.etcd.Server.Backend()
	backend.ForceCommit()
	// It writes a copy of what is in use.
	if !isDue && !isFragmented(backend.Size(), backend.SizeInUse()) || e.checkDisk(uint64(backend.SizeInUse())+leastToDeleteBytes) != nil {
		return nil
	}
	e.reserved.Store(0)
	return e.etcd.Server.Defragment()
}

func (e *embeddedEtcd) disarm(ctx context.Context) error {
	for _, alarm := range e.etcd.Server.Alarms() {
		if alarm.Alarm == pb.AlarmType_NOSPACE {
			if _, err := e.etcd.Server.Alarm(ctx, disarming(alarm)); err != nil {
				return err
			}
		}
	}
	return nil
}

// close leaves an etcd that has failed as it is, as a crash would.
func (e *embeddedEtcd) close() {
	_, _ = survive(e, func() (struct{}, error) {
		e.running.Lock()
		defer e.running.Unlock()
		e.etcd.Close()
		return struct{}{}, nil
	})
}
