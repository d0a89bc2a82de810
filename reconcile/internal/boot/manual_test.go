//go:build linux

package boot

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/imagetest"
)

const (
	checkout = "../../.."
	// lastRelease is the commit that a node is upgraded from.
	lastRelease = "968ad08"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// manual returns the blocks of commands under a heading of docs/growing.md, which must have that many.
func manual(t *testing.T, heading string, count int) (blocks []string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(checkout, "docs", "growing.md"))
	check(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range shellBlock.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) != count {
		t.Fatalf("%q has %d blocks of commands, and the test knows of %d", heading, len(blocks), count)
	}
	return blocks
}

// buildPayload returns an archive of what the manual's reader has: bin/clusterctl and examples.
// The folder "last" has the same of the last release, and "image" is an OCI layout with a shell.
func buildPayload(t *testing.T) string {
	last := cached(t, lastRelease, func(folder string) {
		source := t.TempDir()
		archive := filepath.Join(source, "source.tar")
		onHost(t, "git", "-C", checkout, "archive", "--output", archive, lastRelease)
		onHost(t, "tar", "--extract", "--file", archive, "--directory", source)
		buildRelease(t, source, folder)
	})
	scratch := t.TempDir()
	clone := filepath.Join(scratch, "clone")
	buildRelease(t, checkout, clone)
	onHost(t, "cp", "--recursive", imagetest.NewShell(t).Add(imagetest.File{Name: "in-the-image"}).Dir, filepath.Join(clone, "image"))
	onHost(t, "cp", "--recursive", last, filepath.Join(clone, "last"))
	onHost(t, "tar", "--create", "--owner=0", "--group=0", "--mode=go=rX", "--file", clone+".tar", "--directory", scratch, "clone")
	return clone + ".tar"
}

func buildRelease(t *testing.T, source, folder string) {
	const link = "-ldflags=-s -w -extldflags=-Wl,-z,lazy" // As for an archive.
	onHost(t, "go", "build", "-C", source, "-buildvcs=false", link, "-o", filepath.Join(folder, "bin", "clusterctl"), "./cmd/clusterctl")
	onHost(t, "cp", "--recursive", filepath.Join(source, "examples"), folder)
}

// quickStart is run by root in a login shell, whose cgroup other processes share.
func (h *host) quickStart(t *testing.T) {
	h.root.run(t, "tar -xf /payload.tar -C /srv; cd /srv/clone; install bin/clusterctl /usr/local/bin/")
	// On an emulated machine, a server takes longer to appear than a command waits for one.
	start, rest, _ := strings.Cut(manual(t, "One machine", 1)[0], "&\n")
	h.root.run(t, start+"&")
	h.root.await(t, "test -e .clusterctl/endpoint")
	h.root.want(t, rest, "hello")
	h.wantConfinement(t)
	h.root.want(t, "clusterctl run -- sh -c 'ulimit -l'", "unlimited")
	h.root.run(t, "clusterctl submit --name hog --memory 64MiB -- "+take("150M"))
	wantOutOfMemory(t, h.awaitEnd(t, "hog"), "limit of 64MiB")
	h.root.run(t, "clusterctl wait hello; kill $!; wait $!")
	h.root.await(t, noScopes)
}

// becomeAService types each block as a whole, so each command follows the last at once.
func (h *host) becomeAService(t *testing.T) {
	service, nodes := manual(t, "A service", 3), manual(t, "Nodes and users", 3)
	h.root.run(t, service[0]+"cd /srv/clone")
	h.root.run(t, service[1])
	h.root.run(t, service[2])
	h.root.run(t, "declare -p CLUSTERCTL_SERVER CLUSTERCTL_TOKEN >>~/.profile")
	h.root.run(t, nodes[0]+"install -o ann -m 600 ann.token ~ann/")
	if _, _, succeeded := h.root.try(t, "join=$JOIN_TOKEN JOIN_TOKEN=$(<ann.token)\n"+nodes[1]); succeeded {
		t.Error("the agent's unit started with a token that enrols no node")
	}
	h.root.run(t, "JOIN_TOKEN=$join\n"+nodes[1])
	h.wantConfinement(t)
	h.ann.logIn(t, "ann")
	h.ann.want(t, nodes[2], "ann")
	h.ann.run(t, "declare -p CLUSTERCTL_SERVER CLUSTERCTL_TOKEN >>~/.profile")
	h.root.run(t, "systemctl start clusterctl-backup; ls /var/lib/clusterctl-backups/*.backup")
}

// upgrade makes the machine the node "old", with the last release's agent and unit, and upgrades that under a task.
func (h *host) upgrade(t *testing.T) {
	install := manual(t, "Upgrades", 1)[0]
	h.root.run(t, "systemctl stop clusterctl-agent; cd /srv/clone/last\n"+install+`cd /srv/clone
		sed -i "s/^CLUSTERCTL_TOKEN=.*/CLUSTERCTL_TOKEN=$(bin/clusterctl token create --role join old)/" /etc/clusterctl/agent.env
		echo 'FLAGS=--name old' >>/etc/clusterctl/agent.env
		systemctl start clusterctl-agent`)
	h.startWaiter(t, "veteran", "--memory 64MiB")
	h.root.run(t, install+"systemctl restart clusterctl-agent")
	if h.root.run(t, "systemctl show --property DelegateSubgroup clusterctl-agent") != "" {
		h.root.want(t, "cat /sys/fs/cgroup/system.slice/clusterctl-agent.service/clusterctl-*.0.1/memory.max", "67108864")
	}
	// The last release's manual had this drop-in for systemd before 254.
	h.root.run(t, `mkdir /etc/systemd/system/clusterctl-agent.service.d
		cat >/etc/systemd/system/clusterctl-agent.service.d/override.conf <<'EOF'
[Service]
ExecStart=
ExecStart=systemd-run --scope -p Delegate=yes -p TasksMax=infinity /usr/local/bin/clusterctl agent --data-dir /var/lib/clusterctl-agent $FLAGS
EOF
		systemctl daemon-reload; systemctl restart clusterctl-agent`)
	h.ann.run(t, "clusterctl submit --name successor --memory 64MiB -- "+take("150M"))
	wantOutOfMemory(t, h.awaitEnd(t, "successor"), "limit of 64MiB")
	h.finishWaiter(t, "veteran")
}
