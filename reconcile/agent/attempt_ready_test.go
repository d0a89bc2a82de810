//go:build linux

package agent_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// serviceArgument makes the test binary an HTTP service.
const serviceArgument = "test-service"

// serveHTTP writes its port to a file. It answers with 503 until there is a file "warm", and then with a redirect to a page that it lacks.
func serveHTTP() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if err := os.WriteFile("port", fmt.Appendln(nil, listener.Addr().(*net.TCPAddr).Port), 0o644); err != nil {
		return err
	}
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.RequestURI != "/healthz?deep=1":
			http.NotFound(w, r)
		case exists("warm"):
			w.WriteHeader(http.StatusEarlyHints)
			http.Redirect(w, r, "/missing", http.StatusFound)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
}

func (s *server) awaitFailure(id schema.AttemptID, part string) {
	s.t.Helper()
	s.await("a ready test to fail with "+part, func(r protocol.Report) bool { return strings.Contains(find(r, id).Ready.Failure, part) })
}

func (s *server) awaitPass(id schema.AttemptID) {
	s.t.Helper()
	s.await("a ready test to pass", func(r protocol.Report) bool { return find(r, id).Ready.Passed })
}

func TestAReadyTestOfAPort(t *testing.T) {
	n := newNode(t)
	self, err := os.Executable()
	must(t, err)
	task := n.script(1, self+" "+serviceArgument)
	n.assign(task)
	n.run()
	port := schema.Port(n.pid("port"))
	test := func(test protocol.ReadyTest) {
		task.Ready = &test
		n.assign(task)
	}

	stranger, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, stranger.Close()) }()
	test(protocol.ReadyTest{Port: schema.Port(stranger.Addr().(*net.TCPAddr).Port)})
	n.awaitFailure(task.ID, "a program outside it does")

	test(protocol.ReadyTest{Port: port})
	n.awaitPass(task.ID)

	test(protocol.ReadyTest{Port: port, Path: "/healthz?deep=1"})
	n.awaitFailure(task.ID, "answers with status 503")
	n.touch("warm")
	n.awaitPass(task.ID)
}

func TestAReadyCommandRunsInTheTaskAndOutlastsItsAgent(t *testing.T) {
	n := newNode(t)
	task := n.script(1, until("end"))
	task.Env = schema.Environment{"FLAG": "warm"}
	task.Ready = &protocol.ReadyTest{Command: []string{"sh", "-c", `head -c 1000000 /dev/zero; cat; test -e $FLAG || exit 7`}}
	n.assign(task)
	kill := n.spawn()
	n.awaitFailure(task.ID, "exits with code 7")
	kill()

	task.Started, task.Command, task.Env = true, nil, nil
	n.assign(task)
	n.run()
	n.touch("warm")
	n.awaitPass(task.ID)
	n.touch("end")
	n.expectExit(task.ID, schema.ExitOwn, 0)
}

func TestAReadyCommandThatHangsIsKilledOnceItIsReplaced(t *testing.T) {
	n := newNode(t)
	task := n.script(1, until("end"))
	task.Ready = &protocol.ReadyTest{Command: []string{"sh", "-c", `trap "" HUP TERM; echo $$ >test; exec sleep 600`}}
	n.assign(task)
	n.run()
	test := n.pid("test")
	task.Ready = &protocol.ReadyTest{Command: []string{"/no/such/program"}}
	n.assign(task)
	n.awaitFailure(task.ID, "exits with code 127")
	agenttest.Eventually(t, "the first test to end", func() bool { return !agenttest.IsAlive(test) })
}

func TestOnlyAnAdminAddsAReadyTestToATaskOfTheServersAccount(t *testing.T) {
	n := newNode(t)
	task := n.script(1, until("end"))
	n.assign(task)
	n.run()
	n.awaitStart(task.ID)
	task.ByAdmin, task.Ready = false, &protocol.ReadyTest{Command: []string{"touch", "ran"}}
	n.assign(task)
	n.awaitFailure(task.ID, "only an admin's jobs")
	if exists(n.path("ran")) {
		t.Error("the test ran")
	}
}
