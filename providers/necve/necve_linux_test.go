package necve

import (
	"context"
	"maps"
	"os"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/providertest"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	line0 = "id=0, dev=/dev/ve0, state=ONLINE, busId=0000:65:00.0, major=243, minor=0"
	line1 = "id=1, dev=/dev/ve1, state=ONLINE, busId=0000:66:00.0, major=243, minor=1"
	ve0   = "nec.com/ve 0 0 /dev/ve0 243:0 0000:65:00.0"
	ve1   = "nec.com/ve 1 1 /dev/ve1 243:1 0000:66:00.0"
)

func bareMachine(t *testing.T) *provider {
	for _, name := range []string{"NEC_USE_UDEV", "NEC_VE_GET_SCRIPT_NAME", "NEC_VE_GET_SCRIPT_PATH", "HADOOP_COMMON_HOME"} {
		t.Setenv(name, "")
	}
	machine := &provider{root: providertest.Dir(t)}
	providertest.Must(t, os.Mkdir(machine.root+"/dev", 0o755))
	return machine
}

func (p *provider) install(t *testing.T, body string) string {
	return providertest.Script(t, p.root+"/opt/nec/ve/bin/nec-ve-get.py", body)
}

func TestMachineWithNeitherSaysWhy(t *testing.T) {
	machine := bareMachine(t)
	providertest.WantNote(t, providertest.WantDevices(t, machine).Notes, "no executable nec-ve-get.py")
	t.Setenv("NEC_USE_UDEV", "true")
	providertest.WantNote(t, providertest.WantDevices(t, machine).Notes, "veslot*")
}

func TestScriptOutput(t *testing.T) {
	machine := bareMachine(t)
	providertest.Write(t, machine.root+"/sys/bus/pci/devices/0000:65:00.0/numa_node", "1\n")
	providertest.Write(t, machine.root+"/sys/bus/pci/devices/0000:66:00.0/numa_node", "-1\n")
	machine.install(t, `printf '`+line1+`, color=red\r\n\nVE tools 3.0\n`+line0+`\n`+
		`id=2,dev=/dev/ve2,state=OFFLINE,busId=b,major=243,minor=2\n`+
		`id=x, dev=/dev/ve3, state=ONLINE, busId=b, major=243, minor=3\n`+
		`id=4, dev=ve4, state=ONLINE, busId=b, major=243, minor=4\nid=5, dev=/dev/ve5, sta\n'`)
	facts := providertest.WantDevices(t, machine, ve0+" numa=1", ve1, "nec.com/ve 2 2 /dev/ve2 243:2 b unhealthy: its state is OFFLINE")
	for _, words := range []string{"VE tools 3.0", "whole numbers", "absolute path", "no state"} {
		providertest.WantNote(t, facts.Notes, words)
	}
}

func TestSearchOrder(t *testing.T) {
	machine := bareMachine(t)
	t.Setenv("NEC_VE_GET_SCRIPT_NAME", "get")
	t.Setenv("NEC_VE_GET_SCRIPT_PATH", machine.root+"/chosen")
	t.Setenv("HADOOP_COMMON_HOME", machine.root)
	places := []string{"/chosen", "/sbin/DevicePluginScript/get", "/usr/bin/get", "/bin/get", "/opt/nec/ve/bin/get"}
	for _, place := range places {
		providertest.Script(t, machine.root+place, "")
	}
	for _, place := range places {
		providertest.WantNote(t, providertest.WantDevices(t, machine).Notes, machine.root+place+" lists no")
		providertest.Must(t, os.Chmod(machine.root+place, 0o644))
	}
	providertest.WantNote(t, providertest.WantDevices(t, machine).Notes, "which is not an executable file")
}

func TestBrokenScriptIsAnError(t *testing.T) {
	machine := bareMachine(t)
	path := machine.install(t, "echo "+line0+"; echo "+line1)
	providertest.WantDevices(t, machine, ve0, ve1)
	for rest, want := range map[string]string{
		"echo no driver >&2; exit 1":                    "no driver",
		"printf 'id=1, dev=/dev/ve1, state=ONL'":        "cut off",
		"echo 'id=1, dev=/dev/ve1, state=ONL'":          "device 1 is missing",
		"echo 'id=1, dev=/dev/ve1, sta, " + line0 + "'": "two ids",
		"echo " + line0: "two nec.com/ve devices",
	} {
		machine.install(t, "echo "+line0+"; "+rest)
		_, err := machine.Discover(t.Context())
		providertest.WantError(t, err, want)
	}
	for length := 1; length <= len(line1); length++ {
		_, err := machine.parse(line0 + "\n" + line1[:length])
		providertest.WantError(t, err, "cut off")
	}

	machine.install(t, "echo "+line0+"; sleep 600")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := machine.Discover(ctx)
	providertest.WantError(t, err, "deadline exceeded")

	providertest.Must(t, os.Remove(path))
	_, err = machine.Discover(t.Context())
	providertest.WantError(t, err, "no executable")

	machine.install(t, "echo "+line0)
	providertest.WantDevices(t, machine, ve0)
}

func TestDeviceFiles(t *testing.T) {
	machine := bareMachine(t)
	t.Setenv("NEC_USE_UDEV", "true")
	providertest.Link(t, machine.root+"/dev/veslot2", "/dev/null")
	providertest.Link(t, machine.root+"/dev/veslot10", "/dev/zero")
	providertest.Write(t, machine.root+"/dev/veslot3", "")
	providertest.Write(t, machine.root+"/sys/devices/0000:65:00.0/numa_node", "0\n")
	providertest.Link(t, machine.root+"/sys/dev/char/1:3/device", "../../../devices/0000:65:00.0")
	providertest.Write(t, machine.root+"/sys/dev/char/1:3/os_state", "0\n")
	state := machine.root + "/sys/dev/char/1:5/os_state"
	for content, want := range map[string]string{
		"\x00": "",
		"1\n":  " unhealthy: its state is OFFLINE",
		"\x02": " unhealthy: its state is INITIALIZING",
		"3":    " unhealthy: its state is TERMINATING",
		"7":    " unhealthy: its state is unknown: " + state + ` holds "7"`,
	} {
		providertest.Write(t, state, content)
		facts := providertest.WantDevices(t, machine, "nec.com/ve 2 2 /dev/null 1:3 0000:65:00.0 numa=0", "nec.com/ve 10 10 /dev/zero 1:5"+want)
		providertest.WantNote(t, facts.Notes, "veslot3 is not a device file")
	}
}

func TestPrepareNamesTheEngines(t *testing.T) {
	got, err := New().(providers.Preparer).Prepare(t.Context(), providers.Task{Devices: []schema.Device{{Index: 10}, {Index: 2}}})
	if want := (schema.Environment{"VE_NODE_NUMBER": "2", "VE_NODE_NUMBERS": "2,10"}); err != nil || !maps.Equal(got.Env, want) {
		t.Errorf("got %v, %v, want %v", got.Env, err, want)
	}
}
