//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func needRoot(t *testing.T) {
	t.Helper()
	switch {
	case os.Geteuid() == 0:
	case os.Getenv("CI") == "true":
		t.Fatal("this test needs root")
	default:
		t.Skip("this test needs root")
	}
}

// tryFiles returns a script that prints one line, with "open" or "EPERM" for each of the files.
func tryFiles(files string) string {
	return `echo $(for file in ` + files + `; do head -c 0 $file 2>&1 && echo open; done | sed 's/.*Operation not permitted/EPERM/')`
}

// wantLines waits for a file to have as many lines as it should.
func (c *cluster) wantLines(name string, want ...string) {
	c.t.Helper()
	c.await("the lines of "+name, func() bool { return strings.Count(c.read(name), "\n") >= len(want) })
	if got := c.read(name); got != strings.Join(want, "\n")+"\n" {
		c.t.Errorf("%s has %q, want %q", name, got, want)
	}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

const cardPlugin = `#!/bin/sh
case $1 in
describe) echo '{"protocol": 1, "type": "example.com/card"}' ;;
list) echo '{"devices": [{"id": "a", "healthy": true, "path": "%[1]s/a"}, {"id": "b", "healthy": true, "path": "%[1]s/b"}]}' ;;
esac
`

// newCardCluster has a plugin with the devices a and b, which have the numbers of /dev/zero and /dev/full.
func newCardCluster(t *testing.T) *cluster {
	c := newCluster(t)
	c.must(unix.Mknod(c.path("a"), unix.S_IFCHR|0o666, int(unix.Mkdev(1, 5))))
	c.must(unix.Mknod(c.path("b"), unix.S_IFCHR|0o666, int(unix.Mkdev(1, 7))))
	c.must(os.Chmod(c.folder, 0o755)) // Whatever the umask, root runs no plugin that others can replace.
	c.must(os.Mkdir(c.path("plugins"), 0o755))
	c.write("card", fmt.Sprintf(cardPlugin, c.folder))
	c.install(c.path("card"), "plugins/card")
	c.write("main.hcl", `device_type "example.com/card" {}`)
	c.startServer()
	c.run("apply", "--auto-approve")
	return c
}

// install puts a new file in a program's place. Another process writes it, since a parallel
// test's child could inherit a descriptor of this one's, and keep the file from being run.
func (c *cluster) install(source, name string) {
	c.t.Helper()
	c.must(exec.Command("install", source, c.path(name)).Run())
}

func TestTasksKeepTheirDevicesAndExitCodesAcrossAnUpgrade(t *testing.T) {
	needRoot(t)
	t.Parallel()
	c := newCardCluster(t)
	startAgent := func(release string) daemon {
		command := c.agentCommand("here", "--plugin-dir", c.path("plugins"), "--attribute", "release="+release)
		command.Path = c.path("installed")
		agent := c.launch(command)
		c.await("the agent", func() bool {
			nodes := query[[]api.Node](c, "nodes")
			return len(nodes) == 1 && nodes[0].Attributes["release"] == release
		})
		return agent
	}
	submit := func(name, code string) {
		try := tryFiles("a b") + " >>" + name
		c.write(name+".runs", "")
		c.run("submit", "--name", name, "--cpu", "0.1", "--device", "example.com/card=1", "--", "sh", "-c",
			strings.Join([]string{try, whileThereIs("old"), try, whileThereIs(name + ".runs"), "exit " + code}, "; "))
	}
	c.write("old", "")
	c.install(binary, "installed")
	agent := startAgent("old")
	submit("first", "7")
	c.wantLines("first", "open EPERM")
	c.install(binary, "installed")
	submit("second", "9") // By an agent whose file is gone.
	c.wantLines("second", "EPERM open")

	agent.kill()
	startAgent("new")
	c.remove("old")
	c.wantLines("first", "open EPERM", "open EPERM")
	c.wantLines("second", "EPERM open", "EPERM open")
	c.run("submit", "--name", "none", "--cpu", "0.1", "--", "sh", "-c", tryFiles("a b")+" >none")
	c.wantLines("none", "EPERM EPERM")
	for name, code := range map[string]int{"first": 7, "second": 9} {
		c.remove(name + ".runs")
		c.await(name+" to end", func() bool { return c.job(name).State == schema.JobFailed })
		if attempts := query[api.Explanation](c, "explain", name).Attempts; len(attempts) != 1 || attempts[0].ExitCode == nil || *attempts[0].ExitCode != code {
			t.Errorf("the attempts of %s are %+v, want one with the code %d", name, attempts, code)
		}
	}
}
