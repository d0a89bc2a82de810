//go:build linux

package supervisor

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

// ContainerMaker readies the container that a session asks for. Its error is for the client.
type ContainerMaker func(session.Container) (*container.Spec, error)

// ServeSession joins a client's connection to the supervisor in dir, until either ends. If the
// supervisor has ended, it serves what that left for the client.
func ServeSession(dir string, client io.ReadWriter, makeContainer ContainerMaker) error {
	first, err := session.ReadFrame(client)
	if err != nil {
		return err
	}
	request, err := session.Decode[session.Request](first)
	if err == nil {
		err = request.Check()
	}
	if err != nil || first.Kind != session.KindRequest {
		session.Refusal{Message: errors.Join(session.ErrProtocol, err).Error()}.Send(client)
		return nil
	}
	socket, err := role.Dial(dir)
	switch {
	case err == nil:
		defer closeAll(socket)
		if err := session.WriteFrames(socket, first); err != nil {
			return err
		}
		if request.Container != nil {
			if err := supplyContainer(*request.Container, makeContainer, client, socket); err != nil {
				return err
			}
		}
		return relay(client, socket)
	case errors.Is(err, syscall.ECONNREFUSED), ReadRecord(dir).Exit != nil:
		return replay(role.RestPath(dir, request), client)
	case errors.Is(err, fs.ErrNotExist):
		session.Refusal{Message: "the task was started before its agent was upgraded, so no command can start in it"}.Send(client)
	default:
		session.Refusal{Message: "cannot reach the task's supervisor: " + err.Error(), IsTemporary: true}.Send(client)
	}
	return nil
}

// supplyContainer deals with the supervisor's first answer. That asks for the container, unless the session has begun already.
func supplyContainer(wanted session.Container, makeContainer ContainerMaker, client io.ReadWriter, socket *os.File) error {
	answer, err := session.ReadFrame(socket)
	if err != nil {
		return err
	}
	if answer.Kind != role.KindContainer {
		return session.WriteFrames(client, answer)
	}
	spec, err := makeContainer(wanted)
	if err == nil {
		answer.Payload, err = json.Marshal(spec)
	}
	if err == nil && len(answer.Payload) > session.MaxPayloadBytes {
		err = errors.New("the image's environment and the mounts are too large")
	}
	if err != nil {
		session.Refusal{Message: err.Error()}.Send(client)
		return err
	}
	return session.WriteFrames(socket, answer)
}

func relay(client io.ReadWriter, socket *os.File) error {
	go func() {
		defer closeAll(socket)
		_, _ = io.Copy(socket, client)
	}()
	_, err := io.Copy(client, socket)
	return err
}

func replay(file string, client io.ReadWriter) error {
	var rest session.Rest
	content, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(content, &rest) != nil {
		session.Refusal{Message: "the task has ended", HasEnded: true}.Send(client)
		return nil
	}
	if err := rest.Replay(client); err != nil {
		return err
	}
	return os.Remove(file)
}

// CountMinute tells the supervisor in dir, if there is one, that its clients have had a minute more to come back.
func CountMinute(dir string) {
	if socket, err := role.Dial(dir); err == nil {
		_ = session.WriteFrames(socket, session.Frame{Kind: role.KindMinute})
		closeAll(socket)
	}
}
