//go:build linux

package e2e

import (
	"archive/tar"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/imagetest"
	"github.com/clusterctl/clusterctl/schema"
)

// imageCluster has a registry, and an image with a shell. Every user can enter its folder.
type imageCluster struct {
	*cluster
	registry *imagetest.Registry
	shell    imagetest.Image
}

func newImageCluster(t *testing.T) *imageCluster {
	t.Parallel()
	shell := imagetest.NewShell(t)
	c := &imageCluster{&cluster{t: t, folder: imagetest.SharedDir(t), program: binary}, imagetest.StartRegistry(t, false), shell}
	t.Cleanup(c.endTasks)
	c.startServer()
	return c
}

func (c *imageCluster) startNode(name string, flags ...string) daemon {
	started := c.launch(c.agentCommand(name, append(flags, "--advertise", "127.0.0.1", "--plain-http-registry", c.registry.Host)...))
	c.await("the node", func() bool {
		return slices.ContainsFunc(query[[]api.Node](c.cluster, "nodes"), func(node api.Node) bool { return string(node.Name) == name && node.Message == "" })
	})
	return started
}

// push stores the shell with one more layer, which is large enough to stall and holds /version.
func (c *imageCluster) push(name, version string) (ref string, layer schema.Digest) {
	noise, _ := io.ReadAll(io.LimitReader(rand.Reader, 1<<20))
	pushed := c.registry.Push(c.shell.Copy().Add(imagetest.File{Name: "version", Content: version + "\n"}, imagetest.File{Name: "noise", Content: string(noise)}), name)
	_, layers := c.registry.Inspect(pushed)
	return string(pushed), layers[len(layers)-1]
}

func (c *imageCluster) want(want string, arguments ...string) {
	c.t.Helper()
	if got := strings.Join(strings.Fields(c.run(arguments...)), " "); got != want {
		c.t.Errorf("clusterctl %s\ngave %s\nwant %s", strings.Join(arguments, " "), got, want)
	}
}

// wantNothingLeft waits until no container has a scratch folder, and checks that the host has none of their mounts.
func (c *imageCluster) wantNothingLeft() {
	c.t.Helper()
	c.await("the containers' folders to go", func() bool {
		uses, _ := filepath.Glob(c.path(".clusterctl/agent/*/images/uses/*"))
		trash, _ := filepath.Glob(c.path(".clusterctl/agent/*/images/trash/*"))
		return len(uses)+len(trash) == 0
	})
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), c.folder) {
		c.t.Errorf("mounts are left:\n%s", mounts)
	}
}

func TestAContainerHasItsImageItsUserAndItsMounts(t *testing.T) {
	c := newImageCluster(t)
	c.startNode("n1")
	c.shell.Add(imagetest.File{Name: "app/"}, imagetest.File{Name: "root/", Mode: 0o700}, imagetest.File{Name: "etc/resolv.conf", Type: tar.TypeSymlink, Link: "../run/missing"},
		imagetest.File{Name: "mnt", Type: tar.TypeSymlink, Link: c.path("untouched")}).
		Configure("--config.env=FROM=image", "--config.env=BOTH=image", "--config.env=PATH=/bin", "--config.entrypoint=sh", "--config.cmd=-c",
			"--config.cmd=echo own command in $PWD", "--config.workingdir=/app")
	ref, _ := c.push("train:v1", "1")
	imagetest.Run(t, "sh", "-ec", `cd "$0"; mkdir -m 777 project data; mkdir untouched; mkdir -m 700 closed; mkdir -m 777 closed/inner; echo 42 >data/answer`, c.folder)
	run := func(flags, script string) []string {
		return slices.Concat([]string{"run", "--image", ref, "--user", "nobody", "--workdir", "project"}, strings.Fields(flags), []string{"--", "sh", "-ec", script})
	}

	c.want("own command in /app", "run", "--image", ref)
	if got, err := c.withEnv([]string{"SHELLS=own"}, run("--env BOTH=job", `echo "$FROM $BOTH $PATH ${SHELLS-unset}"`)...); got != "image job /bin unset\n" {
		t.Errorf("the environment has %q: %v", got, err)
	}
	c.want("nobody NoNewPrivs: 1 CapEff: 0000000000000000 1 127.0.0.1 "+c.path("project"), run("", `id -un; grep NoNewPrivs /proc/self/status; grep CapEff /proc/self/status
		cat /version $CLUSTERCTL_HOSTS_FILE; pwd; touch result ~/cache /tmp/scratch /dev/shm/tensor; cat /etc/resolv.conf >/dev/null; test ! -e /usr/bin/env`)...)
	if _, err := os.Stat(c.path("project/result")); err != nil {
		t.Error(err)
	}
	c.want("42 42 42 42", run("--mount data:/root/data:ro --mount data/answer:/file --mount data:/mnt/data --mount data:"+c.path("project/inner"),
		"cat /root/data/answer /file /mnt/data/answer inner/answer; touch /mnt/data/written")...)
	if entries, _ := os.ReadDir(c.path("untouched")); len(entries) > 0 {
		t.Errorf("a link in the image led a mount point to the host: %v", entries)
	}
	c.expectRefusal(nil, "Read-only file system", run("--mount data:/data:ro", "touch /data/new")...)
	c.expectRefusal(nil, "Permission denied", run("", "touch ../beside")...)
	c.expectRefusal(nil, "as nobody: permission denied", run("--mount closed/inner:/data", "true")...)
	c.expectRefusal(nil, "permission denied", run("--mount untouched:/outer --mount data:/outer/new", "true")...)
	c.expectRefusal(nil, "cannot mount", run("--mount /proc/self/cwd:/data", "true")...)
	c.expectRefusal(nil, "no such file", run("--mount typo:/data", "true")...)
	c.expectRefusal(nil, "not found in the image", "run", "--image", ref, "--", "python")
	c.expectRefusal(nil, "no such image or tag", "run", "--image", ref+"0", "--", "true")
	c.expectRefusal(nil, "no command of its own", "run", "--image", string(imagetest.New(t).Ref()))
	c.expectRefusal(nil, "Give the job an image", "run", "--mount", "data", "--", "true")
	c.expectRefusal(nil, "out of memory", run("--memory 32MiB", "dd if=/dev/zero of=/dev/shm/big bs=1M count=100")...)
	c.wantNothingLeft()
}

func TestAnImageThatWasBuiltAsRootRunsAsAnyUser(t *testing.T) {
	c := newImageCluster(t)
	c.startNode("n1")
	c.shell.Add(imagetest.File{Name: "root/", Mode: 0o700}, imagetest.File{Name: "root/conda/tool", Mode: 0o755, Content: "#!/bin/sh\necho $PWD"}).
		Configure("--config.cmd=/root/conda/tool", "--config.workingdir=not/there")
	c.want("/not/there", "run", "--image", string(c.shell.Ref()), "--user", "nobody")
}

func TestAResultIsKeptOrCannotBeWritten(t *testing.T) {
	c := newImageCluster(t)
	c.startNode("n1")
	nobody, err := user.Lookup("nobody")
	if err != nil {
		t.Fatal(err)
	}
	c.shell.Add(imagetest.File{Name: c.folder + "/", Mode: 0o777})
	imagetest.Run(t, "mkdir", "-m", "777", c.path("project"), c.path("models"))
	run := func(script string) []string {
		return []string{"run", "--image", string(c.shell.Ref()), "--user", "nobody", "--workdir", "project",
			"--mount", "models:" + nobody.HomeDir + "/.cache/models", "--", "sh", "-ec", script}
	}
	c.run(run("mkdir ~/.cache/pip; echo weights >~/.cache/models/kept")...)
	if c.read("models/kept") == "" {
		t.Error("a mount in the home has not got what was written below ~")
	}
	c.expectRefusal(nil, "Permission denied", run("mkdir "+nobody.HomeDir+"/results")...)
	c.expectRefusal(nil, "Permission denied", run("mkdir ../results")...)
}

func TestExecEntersAContainerOrStartsOne(t *testing.T) {
	c := newImageCluster(t)
	agent := c.startNode("n1")
	first, _ := c.push("train:v1", "1")
	second, layer := c.push("train:v2", "2")
	c.write("hold", "")
	waiter := "trap 'echo saved >saved; exit' TERM; echo private >/tmp/note; echo shared >/dev/shm/note; cat /proc/self/cgroup >cgroup; " + whileThereIs("hold")
	c.run("submit", "--name", "boxed", "--cpu", "0.1", "--image", first, "--", "sh", "-c", waiter)
	c.run("submit", "--name", "plain", "--cpu", "0.1", "--", "sh", "-c", whileThereIs("hold"))
	c.await("the task to start", func() bool { return c.read("cgroup") != "" })
	agent.kill()
	c.startNode("n1")
	const look = "cat /version /dev/shm/note; cat /tmp/note 2>/dev/null; cmp cgroup /proc/self/cgroup"
	c.want("1 shared private", "exec", "boxed", "--", "sh", "-c", look)
	c.want("a terminal", "exec", "-t", "boxed", "--", "sh", "-c", "echo a terminal >$(tty)")

	resume := make(chan struct{})
	c.registry.StallLayer(layer, resume)
	pulling := c.command("exec", "boxed", "--image", second, "--", "sh", "-c", look)
	pulling.Stdout, pulling.Stderr = c.create("out"), c.create("err")
	started := c.launch(pulling)
	c.await("the progress", func() bool { return strings.Contains(c.read("err"), "pulling its image") })
	close(resume)
	if err := started.Wait(); err != nil || c.read("out") != "2\nshared\n" {
		t.Errorf("exec --image gave %q and %v", c.read("out"), err)
	}
	c.want("2 /data/hold", "exec", "plain", "--image", second, "--mount", ".:/data", "--", "sh", "-c", "cat /version; ls /data/hold; ls hold >/dev/null")
	c.expectRefusal(nil, "no such image or tag", "exec", "plain", "--image", first+"0", "--", "true")

	c.run("cancel", "boxed", "plain")
	c.wantNothingLeft()
	if job := c.job("boxed"); c.read("saved") == "" || job.Tasks[0].Attempt != 1 {
		t.Errorf("the task has saved %q, and was attempt %d", c.read("saved"), job.Tasks[0].Attempt)
	}
}

func (c *cluster) create(name string) *os.File {
	file, err := os.Create(c.path(name))
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestAPullOutlivesItsAgentAndTakesNoneOfTheTimeLimit(t *testing.T) {
	c := newImageCluster(t)
	agent := c.startNode("n1")
	ref, layer := c.push("train:v1", "1")
	resume := make(chan struct{})
	c.registry.StallLayer(layer, resume)
	const limit = 8 * time.Second
	run := c.command("run", "--name", "train", "--image", ref, "--time-limit", limit.String(), "--on-evict", "fail", "--", "cat", "/version")
	run.Stdout, run.Stderr = c.create("out"), c.create("err")
	started := c.launch(run)
	c.await("the progress", func() bool {
		return strings.Contains(c.read("err"), "pulling its image") && strings.Contains(c.run("jobs"), "pulling its image")
	})
	submitted := c.job("train").SubmittedAt
	c.await("the time limit to pass", func() bool { return time.Since(submitted) > limit+time.Second })
	agent.kill()
	close(resume)
	c.startNode("n1")
	if err := started.Wait(); err != nil || c.read("out") != "1\n" || c.job("train").Tasks[0].Attempt != 1 {
		t.Errorf("run gave %v: %s%s", err, c.read("out"), c.read("err"))
	}

	ref, layer = c.push("train:v2", "2")
	c.registry.StallLayer(layer, nil)
	c.run("submit", "--name", "cancelled", "--image", ref, "--", "true")
	c.await("the pull", func() bool { return c.registry.Downloads(layer) > 0 })
	c.run("cancel", "cancelled")
	c.await("the end", func() bool { return c.job("cancelled").State.Finished() })
	c.wantNothingLeft()
}

func TestAGangAndItsRetriesRunOneDigest(t *testing.T) {
	c := newImageCluster(t)
	c.startNode("a")
	c.startNode("b")
	ref, layer := c.push("train:latest", "1")
	digest, _ := c.registry.Inspect(schema.ImageRef(ref))
	c.run("run", "--image", ref, "--require", `node.name == "b"`, "--", "true")
	c.run("submit", "--name", "warm", "--cpu", "0.1", "--image", ref, "--", "true")
	c.run("wait", "warm")
	if node := c.job("warm").Tasks[0].Node; node != "b" {
		t.Errorf("a job went to %s, and b has its image", node)
	}

	resume := make(chan struct{})
	c.registry.StallLayer(layer, resume)
	c.run("submit", "--name", "gang", "--cpu", "0.1", "--nodes", "2", "--image", ref, "--restart", "on_failure", "--",
		"sh", "-c", `cat /version >ran.$CLUSTERCTL_ATTEMPT.$CLUSTERCTL_TASK; test $CLUSTERCTL_ATTEMPT = 2`)
	c.await("one task to wait for the other", func() bool {
		return slices.ContainsFunc(c.job("gang").Tasks, func(task api.Task) bool { return task.Pull != nil && task.Pull.IsDone })
	})
	c.push("train:latest", "2")
	if early := c.read("ran.1.0") + c.read("ran.1.1"); early != "" {
		t.Error("a task started before its gang had the image")
	}
	close(resume)
	c.run("wait", "gang")
	if got := c.read("ran.2.0") + c.read("ran.2.1"); got != "1\n1\n" || c.job("gang").Digest != digest {
		t.Errorf("the retry ran %q, as %s", got, c.job("gang").Digest)
	}
	c.want("2", "run", "--image", ref, "--", "cat", "/version")

	c.write("roles.hcl", fmt.Sprintf(`job "roles" {
		resources = { cpu = 0.1 }
		constraint { require = node.name == "a" }
		role "plain" { command = ["test", "!", "-e", "/version"] }
		role "reader" {
			image   = %q
			command = ["sh", "-c", "until test -e /dev/shm/tensor; do sleep 0.1; done; grep ' /dev/shm ' /proc/self/mountinfo >shm"]
		}
		role "writer" {
			image   = %q
			command = ["touch", "/dev/shm/tensor"]
		}
	}`, ref, c.shell.Ref()))
	c.run("submit", "roles.hcl")
	c.run("wait", "roles")
	c.wantNothingLeft()
	if _, err := os.Stat("/dev/shm" + strings.Fields(c.read("shm"))[3]); err == nil {
		t.Errorf("the gang's shared memory is left: %s", c.read("shm"))
	}
}

// cdiPlugin has two devices, which it names to CDI.
const cdiPlugin = `#!/bin/sh
case $1 in
describe) echo '{"protocol": 1, "type": "example.com/card", "steps": ["prepare"]}' ;;
list) echo '{"devices": [{"id": "a", "healthy": true}, {"id": "b", "healthy": true}]}' ;;
prepare) echo '{"cdi_devices": ["example.com/card=a"], "mounts": [{"source": "FOLDER/libcard.so", "target": "/vendor/tool", "read_only": true}, {"source": "FOLDER/cdi", "target": "/dev/shm"}]}' ;;
esac
`

const cardSpec = `cdiVersion: 0.7.0
kind: example.com/card
containerEdits:
  env: [CARD_DRIVER=7]
  additionalGids: [4321]
  mounts: [{hostPath: FOLDER/libcard.so, containerPath: /usr/lib/libcard.so, options: [ro, bind]}]
  hooks: [{hookName: createContainer, path: FOLDER/hook, args: [hook, linked]}]
devices:
- {name: a, containerEdits: {deviceNodes: [{path: /dev/card0, hostPath: /dev/zero}]}}
- {name: b, containerEdits: {deviceNodes: [{path: /dev/card1, hostPath: /dev/zero}]}}
`

// cardHook finds the root as a vendor's does, and notes what it can see. NVIDIA's need /proc/driver there.
const cardHook = `#!/bin/sh -e
root=$(jq -r .root.path "$(jq -r .bundle)/config.json")
test ! -e FOLDER/broken || { echo the card is on fire; exit 3; }
test "$(ls "$root/proc")" = driver
test "$(stat -f -c %T "$root/proc/driver")" = proc
echo $1 $(id -u) ${SECRET-unset} $(ls "$root/usr/lib") $(ls "${root}FOLDER/hook" 2>/dev/null) >"$root/hooked"
`

func TestDevicesComeInThroughCDI(t *testing.T) {
	c := newImageCluster(t)
	imagetest.Run(t, "jq", "--version")
	imagetest.Run(t, "mkdir", c.path("plugins"), c.path("cdi"))
	for name, text := range map[string]string{"plugins/card": cdiPlugin, "cdi/card.yaml": cardSpec, "hook": cardHook, "libcard.so": "library"} {
		c.write(name, strings.ReplaceAll(text, "FOLDER", c.folder))
		imagetest.Run(t, "chmod", "755", c.path(name))
	}
	c.write("main.hcl", `device_type "example.com/card" {}`)
	c.run("apply", "--auto-approve", "main.hcl")
	c.startNode("n1", "--plugin-dir", c.path("plugins"), "--cdi-dir", c.path("cdi"))
	ref := string(c.shell.Ref())
	const look = "cat /hooked; ls /dev/card*; echo $CARD_DRIVER; id -G | grep -o 4321; cat /usr/lib/libcard.so /vendor/tool; test -e /dev/shm/card.yaml"
	const seen = "linked 0 unset libcard.so /dev/card0 7 4321 librarylibrary"
	withCard := []string{"--device", "example.com/card=1", "--user", "nobody", "--env", "SECRET=1"}
	c.want(seen, slices.Concat([]string{"run", "--image", ref}, withCard, []string{"--", "sh", "-c", look})...)
	c.want("none", "run", "--image", ref, "--", "sh", "-c", "ls /dev/card* /hooked 2>/dev/null || echo none")
	c.run(slices.Concat([]string{"submit", "--name", "plain"}, withCard, []string{"--", "sleep", "600"})...)
	c.want(seen, "exec", "plain", "--image", ref, "--", "sh", "-c", look)
	c.write("broken", "")
	c.expectRefusal(nil, "the card is on fire", "exec", "plain", "--image", ref, "--", "true")
	c.write("cdi/card.yaml", strings.ReplaceAll(c.read("cdi/card.yaml"), "libcard.so,", "libcard.so.6,"))
	c.expectRefusal(nil, "write the spec again", "exec", "plain", "--image", ref, "--", "true")
	c.run("cancel", "plain")
	c.wantNothingLeft()
}

func TestANodeThatCannotRunImagesSaysWhyAndGetsNone(t *testing.T) {
	c := newImageCluster(t)
	c.write("taken", "")
	c.startNode("n1", "--image-dir", c.path("taken"))
	c.run("submit", "--name", "boxed", "--image", string(c.shell.Ref()), "--", "true")
	if job := c.job("boxed"); job.Reason != schema.ReasonNeverFits || !strings.Contains(job.Message, "n1 cannot run images") {
		t.Errorf("the job is %s: %s", job.Reason, job.Message)
	}
	if shown := c.run("nodes", "n1"); !strings.Contains(shown, "none can run here") || strings.Contains(shown, "older release") {
		t.Errorf("the node is shown as\n%s", shown)
	}
	c.run("submit", "--name", "plain", "--", "sleep", "600")
	c.expectRefusal(nil, "cannot run images", "exec", "plain", "--image", string(c.shell.Ref()), "--", "true")
}
