//go:build linux

package boot

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

var debian = flag.String("debian", "", `the releases to boot, such as "bookworm trixie"; "bookworm-v1" has cgroup v1`)

// host is a booted machine with two logins. Root is the cluster's admin.
type host struct {
	root, ann *terminal
	mechanism schema.ConfinementMechanism
}

func TestARealHost(t *testing.T) {
	if *debian == "" {
		t.Skip("`make boot` runs this test, which takes minutes")
	}
	payload := buildPayload(t)
	for name := range strings.FieldsSeq(*debian) {
		t.Run(name, func(t *testing.T) {
			h := boot(t, name, payload)
			h.quickStart(t)
			h.becomeAService(t)
			for _, step := range []struct {
				name string
				run  func(*testing.T)
			}{
				{"memory", h.memoryLimits}, {"shortage", h.memoryShortage}, {"processes", h.forkBombs}, {"cpu", h.cpuWeights},
				{"devices", h.deviceRules}, {"restarts", h.restarts}, {"scopes", h.stoppedScopes}, {"freezing", h.freezing},
				{"images", h.images}, {"logout", h.logout}, {"reboot", h.reboot}, {"upgrade", h.upgrade},
			} {
				t.Run(step.name, func(t *testing.T) {
					h.describeOnFailure(t)
					step.run(t)
				})
			}
		})
	}
}

func boot(t *testing.T, name, payload string) *host {
	h := &host{mechanism: schema.CgroupV2}
	kernelOptions := "cgroup_no_v1=all"
	release, isV1 := strings.CutSuffix(name, "-v1")
	if isV1 {
		h.mechanism, kernelOptions = schema.CgroupV1, "systemd.unified_cgroup_hierarchy=0"
	}
	h.root, h.ann = startMachine(t, imageOf(t, release), payload, kernelOptions)
	h.root.logIn(t, "root")
	t.Log(h.root.run(t, "systemctl --version | sed -n 1p; uname -r"))
	h.describeOnFailure(t)
	// Without this default, a logout would test nothing.
	h.root.want(t, "busctl get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager RemoveIPC", "b true")
	return h
}

func (h *host) describeOnFailure(t *testing.T) {
	t.Cleanup(func() {
		if t.Failed() {
			state, _, _ := h.root.try(t, "journalctl -n 40 _TRANSPORT=stdout _TRANSPORT=journal; systemd-cgls /system.slice; clusterctl jobs --all; clusterctl nodes")
			t.Log(state)
		}
	})
}

// noScopes succeeds once no agent and no task is left.
const noScopes = `test -z "$(systemctl list-units --all --no-legend 'clusterctl-*.scope')"`

func query[Answer any](t *testing.T, h *host, command string) (answer Answer) {
	t.Helper()
	check(t, json.Unmarshal([]byte(h.root.run(t, "clusterctl "+command+" --json")), &answer))
	return answer
}

func (h *host) wantConfinement(t *testing.T) {
	t.Helper()
	want := schema.Confinement{Mechanism: h.mechanism, Memory: true, CPU: true, Devices: true, Processes: true}
	if nodes := query[[]api.Node](t, h, "nodes"); len(nodes) != 1 || nodes[0].Confinement != want {
		t.Errorf("the nodes are %+v, want one with %+v", nodes, want)
	}
}

// configure applies the quick start's configuration with the cards' type, and with these lines in its cluster block.
func (h *host) configure(t *testing.T, settings ...string) {
	t.Helper()
	h.root.run(t, fmt.Sprintf(`cat /srv/clone/examples/quickstart/*.hcl | sed 's/^cluster {/&\n%s/' >~/main.hcl
		echo 'device_type "example.com/card" {}' >>~/main.hcl
		clusterctl apply --auto-approve ~/main.hcl`, strings.Join(settings, `\n`)))
}

// awaitEnd returns the first task of a job.
func (h *host) awaitEnd(t *testing.T, job string) api.Task {
	t.Helper()
	h.root.run(t, "clusterctl wait "+job+" || true")
	return query[[]api.Job](t, h, "jobs "+job)[0].Tasks[0]
}

// startWaiter starts a job of Ann's that notes each start in ~/NAME.starts, and ends when ~/NAME.end appears.
func (h *host) startWaiter(t *testing.T, name, flags string) {
	t.Helper()
	h.ann.run(t, fmt.Sprintf(`clusterctl submit --name %s %s -- sh -c 'echo $$ >>%[1]s.starts; until [ -e %[1]s.end ]; do sleep 1; done'`, name, flags))
	h.ann.await(t, "test -s "+name+".starts")
}

// finishWaiter checks that the job succeeds, and has started only once.
func (h *host) finishWaiter(t *testing.T, name string) {
	t.Helper()
	h.ann.want(t, fmt.Sprintf("touch %s.end; clusterctl wait %[1]s >&2; wc -l <%[1]s.starts", name), "1")
}

// pidOf is the shell's word for the process of a waiter.
func pidOf(name string) string { return "$(cat ~ann/" + name + ".starts)" }
