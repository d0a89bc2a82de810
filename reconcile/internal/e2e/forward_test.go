//go:build linux

package e2e

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

// echoServer prints its port, which is the job's port "echo" if there is one. It sends back what it gets.
const echoServer = `
import os, socket, threading
server = socket.create_server(("127.0.0.1", int(os.environ.get("CLUSTERCTL_PORT_ECHO", 0))))
print(server.getsockname()[1], flush=True)
def echo(peer):
    with peer:
        while data := peer.recv(65536):
            peer.sendall(data)
while True:
    threading.Thread(target=echo, args=(server.accept()[0],)).start()
`

func (c *cluster) submitEcho(name string, flags ...string) {
	c.t.Helper()
	if _, err := exec.LookPath("python3"); err != nil {
		storetest.Lacks(c.t, "python3")
	}
	c.run(slices.Concat([]string{"submit", "--name", name, "--cpu", "0.01", "--workdir", "/"}, flags, []string{"--", "python3", "-c", echoServer})...)
}

// ownPort returns a --port with a number. The clusters of all tests would hand out the same first one.
func ownPort(name string) string { return name + "=" + strconv.Itoa(21000+mathrand.N(10000)) }

// echoPort returns the query for the port of an echo server, once that listens.
func (c *cluster) echoPort(job string, flags ...string) api.StreamQuery {
	c.t.Helper()
	var port int
	c.await("the port of "+job, func() bool {
		printed, _ := c.command(append([]string{"logs", job}, flags...)...).Output()
		port, _ = strconv.Atoi(strings.TrimSpace(string(printed)))
		return port != 0
	})
	return api.StreamQuery{Kind: api.PortStream, Port: schema.Port(port)}
}

// startForward runs `forward`, whose output goes to the files forward.out and forward.err.
func (c *cluster) startForward(arguments ...string) daemon {
	c.t.Helper()
	command := c.command(append([]string{"forward"}, arguments...)...)
	for name, stream := range map[string]*io.Writer{"forward.out": &command.Stdout, "forward.err": &command.Stderr} {
		file, err := os.Create(c.path(name))
		if err != nil {
			c.t.Fatal(err)
		}
		defer func() { _ = file.Close() }()
		*stream = file
	}
	c.t.Cleanup(func() { c.t.Log(c.read("forward.err")) })
	return c.launch(command)
}

func (c *cluster) forwardedAddress() string {
	c.t.Helper()
	c.await("the address of forward", func() bool { return strings.HasSuffix(c.read("forward.out"), "\n") })
	return strings.TrimSpace(c.read("forward.out"))
}

func (c *cluster) dialForward() *net.TCPConn {
	c.t.Helper()
	socket, err := net.Dial("tcp", c.forwardedAddress())
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(2 * time.Minute))
	return socket.(*net.TCPConn)
}

func (c *cluster) wantEcho(through io.ReadWriter) {
	c.t.Helper()
	sent := []byte(rand.Text())
	got := make([]byte, len(sent))
	_, _ = through.Write(sent)
	if _, err := io.ReadFull(through, got); err != nil || !bytes.Equal(got, sent) {
		c.t.Fatalf("sent %q, and got back %q: %v", sent, got, err)
	}
}

func (c *cluster) wantReset(socket net.Conn) {
	c.t.Helper()
	if _, err := io.Copy(io.Discard, socket); !errors.Is(err, syscall.ECONNRESET) {
		c.t.Fatalf("a connection whose stream broke ended with %v", err)
	}
}

// streamClient calls the server of .clusterctl, with a new token.
func (c *cluster) streamClient(role api.Role, name string, flags ...string) *client.Client {
	c.t.Helper()
	token := c.run(append([]string{"token", "create", name, "--role", string(role)}, flags...)...)
	caller, err := client.New(client.Options{Server: strings.TrimSpace(c.read(".clusterctl/endpoint")), Token: api.Token(strings.TrimSpace(token))})
	if err != nil {
		c.t.Fatal(err)
	}
	return caller
}

func (c *cluster) openStream(caller *client.Client, job client.JobRef, query api.StreamQuery) *client.Stream {
	c.t.Helper()
	stream, err := caller.OpenStream(c.t.Context(), job, query)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = stream.Close() })
	return stream
}

func (c *cluster) wantNoStream(caller *client.Client, job client.JobRef, query api.StreamQuery, code api.ErrorCode, words string) {
	c.t.Helper()
	_, err := caller.OpenStream(c.t.Context(), job, query)
	if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Code != code || !strings.Contains(refusal.Message, words) {
		c.t.Errorf("%+v of %s: got %#v, want %s with %q", query, job, err, code, words)
	}
}

func TestForwardOverTLSThroughAStandbyOutlastsAFailoverAndAnAgentsRestart(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, "http").Address
	c := newCluster(t)
	leader := c.start("server", "--listen", "127.0.0.1:0", "--tls", "--etcd-endpoints", "http://"+etcd, "--data-dir", "first")
	c.await("the leader", func() bool { return c.read("first/endpoint") != "" })
	c.startServer("--tls", "--etcd-endpoints", "http://"+etcd) // Everyone calls this one.
	c.submitEcho("web", "--port", ownPort("echo"))
	forward := c.startForward("web", "echo")
	c.await("word of the wait", func() bool { return strings.Contains(c.read("forward.err"), "has not started") })
	agent := c.startAgent("only")
	if address := c.forwardedAddress(); !strings.HasPrefix(address, "127.0.0.1:") {
		t.Errorf("it listens on %s", address)
	}

	// A connection that is never read fills up, and holds up no other.
	stuck := c.dialForward()
	c.await("a full connection", func() bool {
		_ = stuck.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
		count, _ := stuck.Write(make([]byte, 1<<20))
		return count == 0
	})
	socket, sent := c.dialForward(), make([]byte, 8<<20)
	_, _ = rand.Read(sent)
	go func() {
		_, _ = socket.Write(sent)
		_ = socket.CloseWrite()
	}()
	if got, err := io.ReadAll(socket); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("%d of %d bytes came back: %v", len(got), len(sent), err)
	}
	c.run("run", "--cpu", "0.01", "--", "true")

	socket = c.dialForward()
	c.wantEcho(socket)
	leader.stop()
	c.wantReset(socket)
	socket = c.dialForward()
	c.wantEcho(socket)

	agent.kill()
	c.wantReset(socket)
	socket = c.dialForward() // It is held until the agent is back.
	c.startAgent("only")
	c.wantEcho(socket)

	c.run("cancel", "web")
	if err := forward.Wait(); err == nil || !strings.Contains(c.read("forward.err"), "cancelled") {
		t.Errorf("after the job's end: %v", err)
	}
}

func TestWhoMayOpenAStreamAndToWhat(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer("--tls")
	admin := c.streamClient(api.AdminRole, "ada")
	me, _ := user.Current()
	c.submitEcho("web", "--port", ownPort("echo"))
	c.submitEcho("other")
	named := api.StreamQuery{Kind: api.PortStream, PortName: "echo"}
	c.wantNoStream(admin, "web", named, api.NotReady, "has not started")
	c.wantNoStream(admin, "web", api.StreamQuery{Kind: api.PortStream, PortName: "ohce"}, api.NotFound, `it has ["echo"]`)
	c.startAgent("only")
	web, other := c.echoPort("web"), c.echoPort("other")

	for _, role := range []api.Role{api.OperatorRole, api.UserRole} {
		c.wantEcho(c.openStream(c.streamClient(role, me.Username), "web", named))
		c.wantNoStream(c.streamClient(role, "bob"), "web", web, api.Forbidden, "is not bob's")
	}
	for _, role := range []api.Role{api.PlannerRole, api.ViewerRole, api.JoinRole} {
		c.wantNoStream(c.streamClient(role, me.Username), "web", web, api.Forbidden, "takes the role")
	}
	stream := c.openStream(admin, "other", other) // The job has not declared this port.
	c.wantEcho(stream)
	if want := (schema.AttemptID{Job: 2, Number: 1}); stream.Attempt != want {
		t.Errorf("the stream leads to %s", stream.Attempt)
	}

	outsider, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	outside := api.StreamQuery{Kind: api.PortStream, Port: schema.Port(outsider.Addr().(*net.TCPAddr).Port)}
	c.wantNoStream(admin, "web", outside, api.NotReady, "a program outside it does")
	_ = outsider.Close()
	c.wantNoStream(admin, "web", other, api.NotReady, "a program outside it does")
	c.wantNoStream(admin, "web", api.StreamQuery{Kind: api.PortStream, Port: web.Port, Task: 1}, api.NotFound, "no task 1")
	c.wantNoStream(admin, "web", api.StreamQuery{Kind: api.PortStream}, api.Invalid, "need a port")
	c.wantNoStream(admin, "web", api.StreamQuery{Kind: "pipe"}, api.Invalid, "kind is one of")

	eve := c.streamClient(api.AdminRole, "eve")
	revoked := c.openStream(eve, "web", web)
	c.write("eve.token", string(eve.Token()))
	forward := c.startForward("web", "echo", "--local", "0", "--token-file", "eve.token")
	socket := c.dialForward()
	c.wantEcho(socket)
	c.run("token", "revoke", "eve")
	c.wantReset(socket)
	if err := forward.Wait(); err == nil || !strings.Contains(c.read("forward.err"), "revoked") {
		t.Errorf("forward, after the revocation: %v", err)
	}
	if _, err := io.ReadAll(revoked); !client.IsTemporary(err) {
		t.Errorf("a revoked token's stream ended with %v", err)
	}
	c.wantNoStream(eve, "web", web, api.Unauthorized, "")

	// On a slow machine, a token may expire before its stream is open.
	for lifetime := time.Second; ; lifetime *= 2 {
		if expiring, err := c.streamClient(api.AdminRole, "brief", "--expires", lifetime.String()).OpenStream(t.Context(), "web", web); err == nil {
			<-expiring.Done()
			break
		} else if !strings.Contains(err.Error(), "expired") {
			t.Fatal(err)
		}
	}
	c.wantEcho(stream)

	c.run("cancel", "web")
	c.await("the job's end", func() bool { return c.job("web").State.Finished() })
	c.wantNoStream(admin, "web", web, api.Ended, "has ended")
}

func TestOnlyAdminsReachATaskThatRunsAsTheServersAccount(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer("--with-agent")
	c.submitEcho("web")
	port := c.echoPort("web")
	me, _ := user.Current()
	c.wantNoStream(c.streamClient(api.UserRole, me.Username), "web", port, api.Forbidden, "the server's own account")
	c.wantEcho(c.openStream(c.streamClient(api.AdminRole, "ada"), "web", port))
}

func TestAUserReachesATaskThatRunsAsAnotherAccountThanTheAgent(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		storetest.Lacks(t, "root")
	}
	c := newCluster(t)
	c.startServer("--with-agent")
	c.submitEcho("web", "--user", "nobody", "--env", "PATH=/usr/bin:/bin")
	c.wantEcho(c.openStream(c.streamClient(api.UserRole, "nobody"), "web", c.echoPort("web")))
}

func TestAnAgentOfTheLastReleaseIsNotAskedForAStream(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	old := c.asLastRelease()
	c.startServer()
	old.startAgent("old")
	c.submitEcho("web")
	c.wantNoStream(c.streamClient(api.AdminRole, "ada"), "web", c.echoPort("web"), api.Conflict, "too old")
}

func TestForwardReachesATaskOfASweepByItsIndex(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer("--with-agent")
	c.write("echo.py", echoServer)
	c.write("sweep.hcl", `job "sweep" {
  command   = ["python3", "echo.py"]
  indexes   = "7,9"
  resources = { cpu = 0.01 }
}`)
	c.run("submit", "sweep.hcl")
	forward := c.startForward("sweep", strconv.Itoa(int(c.echoPort("sweep", "--task", "9").Port)), "--task", "9")
	c.wantEcho(c.dialForward())
	forward.signal(syscall.SIGINT)
	if err := forward.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v", err)
	}
}
