//go:build linux && cgo

package chaos

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

const (
	memberCount, serverCount, agentCount = 3, 3, 4
	// standIn gives each node the GPUs of a DGX-1.
	standIn = "../../../providers/nvidia/testdata/"
)

// cluster is set up as an operator would: etcd with its defaults, TLS, and a token for each role.
type cluster struct {
	t                        *testing.T
	folder                   string
	members, servers, agents []*machine
	etcd                     *clientv3.Client
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, folder: newFolder(t)}
	check(t, execute(exec.Command("go", "build", "-buildvcs=false", "-ldflags=-extldflags=-Wl,-z,lazy",
		"-o", c.path("clusterctl"), "github.com/clusterctl/clusterctl/cmd/clusterctl")))
	check(t, execute(exec.Command("gcc", "-shared", "-fPIC", "-o", c.path("libnvidia-ml.so.1"), standIn+"nvml.c")))
	wiring := newNetwork(t)
	add := func(kind string, count int) (machines []*machine) {
		for index := range count {
			added := wiring.add(fmt.Sprint(kind, index+1))
			added.log = c.path(added.name + ".log")
			machines = append(machines, added)
		}
		return machines
	}
	c.members, c.servers, c.agents = add("etcd", memberCount), add("server", serverCount), add("node", agentCount)
	for _, m := range slices.Concat(c.members, c.agents) {
		m.addDisk(c.path(m.name))
	}
	c.startEtcd()
	c.startServers()
	c.startAgents()
	return c
}

// newFolder is open to the tasks' user, and stays after a failure for the sake of its logs.
func newFolder(t *testing.T) string {
	folder, err := os.MkdirTemp("", "clusterctl-chaos-")
	check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the logs are in", folder)
		} else {
			check(t, os.RemoveAll(folder))
		}
	})
	check(t, os.Chmod(folder, 0o755))
	return folder
}

func (c *cluster) path(names ...string) string {
	return filepath.Join(c.folder, filepath.Join(names...))
}

func memberURL(m *machine) string { return "http://" + m.address + ":2379" }
func peerURL(m *machine) string   { return "http://" + m.address + ":2380" }
func serverURL(m *machine) string { return "https://" + m.address + ":7640" }

func each(machines []*machine, describe func(*machine) string) (descriptions []string) {
	for _, m := range machines {
		descriptions = append(descriptions, describe(m))
	}
	return descriptions
}

func list(machines []*machine, describe func(*machine) string) string {
	return strings.Join(each(machines, describe), ",")
}

func (c *cluster) startEtcd() {
	peers := list(c.members, func(m *machine) string { return m.name + "=" + peerURL(m) })
	for _, m := range c.members {
		m.command = []string{"etcd", "--name", m.name, "--data-dir", c.path(m.name, "data"), "--initial-cluster", peers,
			"--listen-peer-urls", peerURL(m), "--initial-advertise-peer-urls", peerURL(m),
			"--listen-client-urls", memberURL(m), "--advertise-client-urls", memberURL(m)}
		m.start()
	}
	var err error
	c.etcd, err = clientv3.New(clientv3.Config{Endpoints: each(c.members, memberURL), Logger: zap.NewNop()})
	check(c.t, err)
	c.t.Cleanup(func() { _ = c.etcd.Close() })
	await(c.t, "etcd to elect a leader", func() bool { return c.leadingMember() != nil })
}

func (c *cluster) startServers() {
	for _, m := range c.servers {
		m.command = []string{c.path("clusterctl"), "server", "--data-dir", c.path(m.name), "--listen", m.address + ":7640",
			"--etcd-endpoints", list(c.members, memberURL), "--keep-versions", "1000000"}
		m.readyFile = c.path(m.name, "endpoint")
		m.start()
	}
	c.awaitServers()
}

// awaitServers is needed since a server gives up if etcd does not answer as it starts.
func (c *cluster) awaitServers() {
	for _, m := range c.servers {
		await(c.t, m.name+" to be ready", func() bool {
			_, err := os.Stat(m.readyFile)
			return err == nil
		})
	}
}

func (c *cluster) startAgents() {
	gpus, err := os.ReadFile(standIn + "dgx1.txt")
	check(c.t, err)
	check(c.t, os.WriteFile(c.path("gpus"), gpus, 0o600))
	join := c.token("join", "nodes")
	for index, m := range c.agents {
		first := index % len(c.servers) // So that some agents go through each server.
		m.command = []string{c.path("clusterctl"), "agent", "--data-dir", c.path(m.name, "data"), "--name", m.name, "--advertise", m.address,
			"--work-dir", c.path("work"), "--server", list(slices.Concat(c.servers[first:], c.servers[:first]), serverURL)}
		m.identityFile = c.path(m.name, "data", "agent", m.name, "agent.json")
		m.environment = []string{"CLUSTERCTL_TOKEN=" + string(join), "LD_LIBRARY_PATH=" + c.folder, "NVML_STANDIN=" + c.path("gpus")}
		m.start()
	}
}

func (c *cluster) token(role, name string) api.Token {
	command := exec.Command(c.path("clusterctl"), "token", "create", "--data-dir", c.path(c.servers[0].name), "--role", role, name)
	command.Env, command.Stderr = []string{}, c.t.Output()
	token, err := command.Output()
	check(c.t, err)
	return api.Token(strings.TrimSpace(string(token)))
}

func (c *cluster) client(role, name string) *client.Client {
	calls, err := client.New(client.Options{Server: list(c.servers, serverURL), Token: c.token(role, name)})
	check(c.t, err)
	return calls
}

// leadingMember returns nil unless every member answers, and all name the same leader.
func (c *cluster) leadingMember() *machine {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
	defer cancel()
	var leading *machine
	named := map[uint64]bool{}
	for _, m := range c.members {
		status, err := c.etcd.Status(ctx, memberURL(m))
		if err != nil {
			return nil
		}
		if named[status.Leader] = true; status.Leader == status.Header.MemberId {
			leading = m
		}
	}
	if len(named) > 1 {
		return nil
	}
	return leading
}

func (c *cluster) leadingServer() *machine {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
	defer cancel()
	response, err := c.etcd.Get(ctx, "/clusterctl/leader")
	for _, m := range c.servers {
		if err == nil && len(response.Kvs) == 1 && strings.Contains(string(response.Kvs[0].Value), serverURL(m)) {
			return m
		}
	}
	return nil
}
