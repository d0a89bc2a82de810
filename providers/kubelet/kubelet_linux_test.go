package kubelet

import (
	"bytes"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/providertest"
	"github.com/clusterctl/clusterctl/schema"
)

const card = "acme.com/card"

func host(t *testing.T, dir string) (p *provider, stop func()) {
	p = New(dir).(*provider)
	p.returnWait = time.Minute
	return p, providertest.Watch(t, p, func() {})
}

// hostCards returns once a plugin with the devices null and zero has been heard.
func hostCards(t *testing.T) (p *provider, v *vendor, stop func()) {
	p, stop = host(t, providertest.Dir(t)+"/sockets")
	providertest.WantNote(t, providertest.WantDevices(t, p).Notes, "no device plugin has registered")
	v = serve(t, p.dir, "card.sock", "zero", "null")
	providertest.Must(t, v.register(t, card))
	await(t, p, card+" 0 null\n"+card+" 1 zero\n")
	return p, v, stop
}

// await waits for words among the devices' lines and the notes.
func await(t *testing.T, p *provider, words string) {
	t.Helper()
	providertest.Eventually(t, words, func() bool {
		facts, _ := p.Discover(t.Context())
		return strings.Contains(providertest.Summary(facts)+"\n"+strings.Join(facts.Notes, "\n"), words)
	})
}

func prepare(t *testing.T, p *provider, ids ...schema.DeviceID) (providers.Preparation, error) {
	var task providers.Task
	for _, id := range ids {
		task.Devices = append(task.Devices, schema.Device{Type: card, ID: id})
	}
	return p.Prepare(t.Context(), task)
}

func TestListsAreFollowed(t *testing.T) {
	p, v, _ := hostCards(t)
	list := healthy("full", "zero", "random")
	list[0].Topology = &v1beta1.TopologyInfo{Nodes: []*v1beta1.NUMANode{{ID: 1}}}
	list[1].Topology = &v1beta1.TopologyInfo{Nodes: []*v1beta1.NUMANode{{ID: 0}, {ID: 1}}}
	list[2].Health = v1beta1.Unhealthy
	v.lists <- list
	await(t, p, "full")
	want := []string{card + " 0 full numa=1", card + " 1 zero", card + ` 2 random unhealthy: its plugin calls it "Unhealthy"`}
	providertest.WantDevices(t, p, want...)
	for words, bad := range map[string][]*v1beta1.Device{`two devices have the id "a"`: healthy("a", "a"), "not a device id": healthy("a b")} {
		v.lists <- bad
		await(t, p, words)
		providertest.WantDevices(t, p, want...)
	}
	v.lists <- nil
	await(t, p, "1 zero unhealthy: its plugin has stopped answering: the driver is reloading")
	v.lists <- healthy("zero")
	await(t, p, card+" 1 zero\n")
}

func TestAllocateTeachesEachDeviceItsFiles(t *testing.T) {
	p, v, _ := hostCards(t)
	await(t, p, "the files of 2 of 2 devices are unknown")
	for _, calls := range []string{"allocate null; allocate zero; allocate null,zero", "allocate null,zero"} {
		got, err := prepare(t, p, "null", "zero")
		providertest.Must(t, err)
		if diff := cmp.Diff(providers.Preparation{Env: schema.Environment{"CARDS": "null,zero"}, Files: []string{"/dev/null", "/dev/zero"}}, got); diff != "" {
			t.Error(diff)
		}
		if got := v.takeCalls(); got != calls {
			t.Errorf("got the calls %q, want %q", got, calls)
		}
	}
	if facts := providertest.WantDevices(t, p, card+" 0 null /dev/null 1:3", card+" 1 zero /dev/zero 1:5"); len(facts.Notes) > 0 {
		t.Errorf("got the notes %q", facts.Notes)
	}
}

func TestWhatAProcessCannotHaveIsNoted(t *testing.T) {
	p, v, _ := hostCards(t)
	v.set(func() {
		v.edit = func(answer *v1beta1.ContainerAllocateResponse) error {
			answer.Envs["LD_PRELOAD"] = "/vendor/hook.so"
			answer.Devices = append(answer.Devices, &v1beta1.DeviceSpec{HostPath: "/dev/full", ContainerPath: "/dev/control", Permissions: "r"})
			answer.Mounts = []*v1beta1.Mount{{HostPath: "/opt/vendor", ContainerPath: "/vendor"}}
			answer.Annotations = map[string]string{"acme.com/mode": "fast"}
			answer.CdiDevices = []*v1beta1.CDIDevice{{Name: "acme.com/card=0"}}
			return nil
		}
	})
	got, err := prepare(t, p, "null")
	providertest.Must(t, err)
	want := providers.Preparation{Env: schema.Environment{"CARDS": "null"}, Files: []string{"/dev/null", "/dev/full"}, Notes: []string{
		card + ": variables that a plugin may not set are left out: LD_PRELOAD",
		card + ": without an image, device files stay at the host's paths: /dev/full instead of /dev/control",
		card + ": permissions are not narrowed: /dev/full (r)",
		card + ": without an image, mounts are not made: /opt/vendor at /vendor",
		card + ": annotations are ignored: acme.com/mode",
		card + ": without an image, CDI devices are not set up: acme.com/card=0",
	}}
	want.Mounts = []schema.Mount{{Source: "/dev/full", Target: "/dev/control"}, {Source: "/opt/vendor", Target: "/vendor"}}
	want.CDIDevices = []providers.CDIName{"acme.com/card=0"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	providertest.WantDevices(t, p, card+" 0 null /dev/null 1:3 /dev/full", card+" 1 zero")
}

func TestFailedAllocateTeachesNothing(t *testing.T) {
	p, v, _ := hostCards(t)
	for want, edit := range map[string]func(*v1beta1.ContainerAllocateResponse) error{
		"Allocate failed: too hot":  func(*v1beta1.ContainerAllocateResponse) error { return errors.New("too hot") },
		"/dev is not a device file": func(answer *v1beta1.ContainerAllocateResponse) error { answer.Devices[0].HostPath = "/dev"; return nil },
	} {
		v.set(func() { v.edit = edit })
		_, err := prepare(t, p, "null")
		providertest.WantError(t, err, card, want)
	}
	providertest.WantDevices(t, p, card+" 0 null", card+" 1 zero")
}

func TestPluginDiesAndReturns(t *testing.T) {
	for _, endpoint := range []string{"card.sock", "card-2.sock"} {
		p, v, _ := hostCards(t)
		v.server.Stop()
		await(t, p, "1 zero unhealthy: its plugin has stopped answering")
		_, err := prepare(t, p, "zero")
		providertest.WantError(t, err, "stopped answering")

		if endpoint == "card.sock" {
			providertest.Must(t, os.Remove(v.socket))
		}
		v = serve(t, p.dir, endpoint, "null", "zero")
		v.set(func() { v.preStart = true })
		providertest.Must(t, v.register(t, card))
		await(t, p, card+" 0 null\n"+card+" 1 zero\n")
		_, err = prepare(t, p, "zero")
		if calls := v.takeCalls(); err != nil || calls != "allocate zero; prestart zero" {
			t.Errorf("got %v and the calls %q", err, calls)
		}
	}
}

func TestRefusals(t *testing.T) {
	p, _, _ := hostCards(t)
	serve(t, p.dir, "other.sock", "full")
	for want, request := range map[string]*v1beta1.RegisterRequest{
		`speaks version "v1alpha"`:                    {Version: "v1alpha", Endpoint: "other.sock", ResourceName: "a/b"},
		`"nvidia.com/gpu" is the nvidia provider's`:   {Version: "v1beta1", Endpoint: "other.sock", ResourceName: "nvidia.com/gpu"},
		`"memory" is not a device type`:               {Version: "v1beta1", Endpoint: "other.sock", ResourceName: "memory"},
		`"card.sock" offers that resource already`:    {Version: "v1beta1", Endpoint: "other.sock", ResourceName: card},
		`endpoint must be the name of its own socket`: {Version: "v1beta1", Endpoint: "../other.sock", ResourceName: "a/b"},
	} {
		providertest.WantError(t, register(t, p.dir, request), "other.sock", want)
		providertest.WantNote(t, providertest.WantDevices(t, p, card+" 0 null", card+" 1 zero").Notes, want)
	}
}

func TestAgentRestartWaitsForThePlugin(t *testing.T) {
	p, v, stop := hostCards(t)
	_, err := prepare(t, p, "zero")
	providertest.Must(t, err)
	stop()

	p, _ = host(t, p.dir)
	first := make(chan string, 1)
	go func() { facts, _ := p.Discover(t.Context()); first <- providertest.Summary(facts) }()
	providertest.Eventually(t, "the socket's removal", func() bool { return !v.hasSocket() })
	providertest.Must(t, serve(t, p.dir, "card.sock", "zero", "null", "full").register(t, card))
	if got, want := <-first, card+" 0 null\n"+card+" 1 zero /dev/zero 1:5\n"+card+" 2 full"; got != want {
		t.Errorf("the first answer is\n%s\nwant\n%s", got, want)
	}
}

func TestAgentRestartWithoutThePlugin(t *testing.T) {
	p, _, stop := hostCards(t)
	_, err := prepare(t, p, "zero")
	providertest.Must(t, err)
	stop()

	p, stop = host(t, p.dir)
	p.returnWait = 10 * time.Millisecond
	const reason = " unhealthy: its plugin has not registered since the agent started"
	await(t, p, card+" 0 null"+reason+"\n"+card+" 1 zero /dev/zero 1:5"+reason)
	stop()

	path := p.dir + "/" + memoryFile
	stored, err := os.ReadFile(path)
	providertest.Must(t, err)
	for _, content := range [][]byte{bytes.Replace(stored, []byte(bootID()), []byte("an earlier boot"), 1), stored[:len(stored)/2]} {
		providertest.Write(t, path, string(content))
		p, stop = host(t, p.dir)
		providertest.WantDevices(t, p)
		stop()
	}
	providertest.Write(t, path, `{"format": 2}`)
	providertest.WantError(t, New(p.dir).(*provider).Watch(t.Context(), func() {}), "has format 2")
}

func listenOn(t *testing.T, path string) {
	socket, err := net.Listen("unix", path)
	providertest.Must(t, err)
	server := grpc.NewServer()
	go func() { _ = server.Serve(socket) }()
	t.Cleanup(server.Stop)
}

func TestLiveKubeletIsLeftAlone(t *testing.T) {
	dir := providertest.Dir(t)
	listenOn(t, dir+"/kubelet.sock")
	v := serve(t, dir, "card.sock", "null")
	p := New(dir).(*provider)
	providertest.WantError(t, p.Watch(t.Context(), func() {}), "left alone")
	_, err := p.Discover(t.Context())
	providertest.WantError(t, err, "left alone")
	if entries, _ := os.ReadDir(dir); len(entries) != 2 || !v.hasSocket() {
		t.Errorf("the directory now holds %v", entries)
	}
}

func TestKubeletThatStartsLaterKeepsItsSocket(t *testing.T) {
	dir := providertest.Dir(t)
	listenOn(t, dir+"/stranger.sock")
	p := New(dir).(*provider)
	done := make(chan error, 1)
	go func() { done <- p.Watch(t.Context(), func() {}) }()
	await(t, p, "no device plugin")
	listenOn(t, dir+"/new.sock")
	providertest.Must(t, os.Rename(dir+"/new.sock", dir+"/kubelet.sock"))
	providertest.WantError(t, <-done, "removed or replaced")
	for _, name := range []string{"/kubelet.sock", "/stranger.sock"} {
		if live, err := listens(dir + name); !live {
			t.Errorf("%s is gone: %v", name, err)
		}
	}
}

// AMD's plugin exits whenever its stream ends.
func TestAPluginKeepsItsOneStream(t *testing.T) {
	p, v, _ := hostCards(t)
	providertest.Must(t, v.register(t, card))
	providertest.Must(t, os.Remove(p.dir+"/kubelet.sock"))
	providertest.Must(t, v.register(t, card))
	v.lists <- healthy("a b")
	await(t, p, "not a device id")
	v.lists <- healthy("full")
	await(t, p, card+" 0 full\n")
	v.set(func() {
		if v.streams != 1 {
			t.Errorf("the plugin has had %d streams", v.streams)
		}
	})
}

func TestUnfitDirectories(t *testing.T) {
	dir := providertest.Dir(t)
	providertest.WantError(t, New(dir+"/"+strings.Repeat("d", 100)).(*provider).Watch(t.Context(), func() {}), "shorter directory")
	if os.Geteuid() == 0 {
		providertest.Must(t, os.Chmod(dir, os.ModeSticky|0o777))
		providertest.WantError(t, New(dir).(*provider).Watch(t.Context(), func() {}), "others can write")
	}
}
