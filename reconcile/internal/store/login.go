package store

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// maxLogins bounds those of one call. A new token is stale at once only if etcd's users keep changing.
const maxLogins = 3

// login is an etcd user. etcd's own client would check the password at each renewal of a lease,
// which costs etcd a bcrypt and a write to its log.
type login struct {
	user, password string
	// token is nil until etcd has asked for one.
	token atomic.Pointer[string]
}

// use makes a call as the user, who logs in whenever etcd wants that.
func (l *login) use(ctx context.Context, member *grpc.ClientConn, call func(context.Context) error) error {
	for logins := 0; ; logins++ {
		token := l.token.Load()
		err := call(withToken(ctx, token))
		// Without a token, etcd takes a client's certificate for its user.
		isAnonymous := token == nil && errors.Is(rpctypes.Error(err), rpctypes.ErrPermissionDenied)
		if l.user == "" || logins == maxLogins || !isAnonymous && !wantsLogin(err) {
			return err
		}
		if l.token.Load() != token {
			continue
		}
		answer, err := pb.NewAuthClient(member).Authenticate(ctx, &pb.AuthenticateRequest{Name: l.user, Password: l.password})
		if err != nil {
			return err
		}
		l.token.Store(&answer.Token)
	}
}

func wantsLogin(err error) bool {
	cause := rpctypes.Error(err)
	return errors.Is(cause, rpctypes.ErrUserEmpty) || errors.Is(cause, rpctypes.ErrInvalidAuthToken) || errors.Is(cause, rpctypes.ErrAuthOldRevision) ||
		err != nil && strings.Contains(err.Error(), "auth: revision in header is old") // As etcd 3.4 puts it.
}

func withToken(ctx context.Context, token *string) context.Context {
	if token == nil {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, *token)
}
