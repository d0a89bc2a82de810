//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
)

// serviceArgument makes the test binary an HTTP service.
const serviceArgument = "test-service"

// serveVersion answers with its version. It answers with 503 for its first 300 ms, which stand for loading a model,
// and for as long as there is a file such as "cold-v2.1" for its version and its task.
func serveVersion() error {
	version, task, began := os.Getenv("VERSION"), os.Getenv("CLUSTERCTL_TASK"), time.Now()
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv("CLUSTERCTL_PORT_HTTP"))
	if err != nil {
		return err
	}
	if err := os.WriteFile("address-"+version+"."+task, []byte(listener.Addr().String()), 0o644); err != nil {
		return err
	}
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if _, err := os.Stat("cold-" + version + "." + task); err == nil || time.Since(began) < 300*time.Millisecond {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, version+"."+task)
	}))
}

// probe asks every task that the service has ever had, again and again.
type probe struct {
	*cluster
	mutex sync.Mutex
	// last lists those that served in the last round, and fewest is the shortest such list.
	last, fewest []string
	rounds       int
}

// round asks the new tasks last. So one that becomes ready meanwhile is seen, if an old one has been stopped for it.
func (p *probe) round() {
	caller := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	var serving []string
	for _, task := range []string{"v1.0", "v1.1", "v1.2", "v1.3", "v2.0", "v2.1", "v2.2", "v2.3"} {
		address := p.read("address-" + task)
		if address == "" {
			continue
		}
		if answer, err := caller.Get("http://" + address); err == nil {
			if body, _ := io.ReadAll(answer.Body); answer.StatusCode == http.StatusOK && string(body) == task {
				serving = append(serving, task)
			}
			_ = answer.Body.Close()
		}
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.rounds == 0 || len(serving) < len(p.fewest) {
		p.fewest = serving
	}
	p.last = serving
	p.rounds++
}

// start returns the way to end the probe.
func (p *probe) start() (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(5 * time.Millisecond); ; {
			select {
			case <-ticks:
				p.round()
			case <-done:
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		running.Wait()
	})
}

func (p *probe) awaitServing(tasks string) {
	p.t.Helper()
	p.await(tasks+" to serve", func() bool {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		return strings.Join(p.last, " ") == tasks
	})
}

func TestThreeOfFourServeThroughARolloutAndAFailover(t *testing.T) {
	t.Parallel()
	etcd, c := storetest.Start(t, "http").Address, newCluster(t)
	self, err := os.Executable()
	me, userErr := user.Current()
	if err := errors.Join(err, userErr); err != nil {
		t.Fatal(err)
	}
	c.write("main.hcl", fmt.Sprintf(`
variable "release" {}
port_range "web" { ports = ["27310-27329"] }
node_pool "all" { port_range = port_range.web }
job "web" {
  command   = [%q, %q]
  env       = { VERSION = var.release }
  user      = %q
  workdir   = %q
  resources = { cpu = 0.01, memory = "256MiB" }
  restart   = "always"
  replicas  = 4
  gang      = false
  port "http" {}
  ready {
    port = "http"
    path = "/"
  }
}`, self, serviceArgument, me.Username, c.folder))
	var servers []daemon
	var addresses []string
	for _, dir := range []string{".clusterctl", "standby"} {
		servers = append(servers, c.start("server", "--listen", "127.0.0.1:0", "--data-dir", dir, "--etcd-endpoints", "http://"+etcd))
		c.await("the server of "+dir, func() bool { return c.read(filepath.Join(dir, "endpoint")) != "" })
		addresses = append(addresses, strings.TrimSpace(c.read(filepath.Join(dir, "endpoint"))))
	}
	c.write("token", c.run("token", "create", "--role", "admin", "ada"))
	both := []string{"--server", strings.Join(addresses, ","), "--token-file", "token"}
	apply := func(release string) []string {
		return append([]string{"apply", "--auto-approve", "--wait", "--var", "release=" + release}, both...)
	}
	c.launch(c.agentCommand("n1", both...))
	c.await("the node", func() bool { return strings.Contains(c.run("nodes"), " ready ") })
	c.run(apply("v1")...)

	p := &probe{cluster: c}
	stop := p.start()
	defer stop()
	c.write("cold-v2.1", "")
	update := c.start(apply("v2")...)
	p.awaitServing("v1.2 v1.3 v2.0")
	c.await("the second task to be tested", func() bool { return strings.Contains(c.run("jobs"), "task 1 fails its ready test: port") })

	// That task becomes ready while no one leads.
	servers[0].kill()
	c.remove("cold-v2.1")
	if err := update.Wait(); err != nil {
		t.Fatalf("apply --wait: %v", err)
	}
	stop()
	p.round()
	if got := strings.Join(p.last, " "); got != "v2.0 v2.1 v2.2 v2.3" {
		t.Errorf("once apply --wait has returned, these serve: %s", got)
	}
	t.Logf("in %d rounds of the probe, the fewest that served were %v", p.rounds, p.fewest)
	if len(p.fewest) < 3 {
		t.Error("that is fewer than three")
	}
}
