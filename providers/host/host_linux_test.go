package host_test

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/host"
	"github.com/clusterctl/clusterctl/schema"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFactsAgreeWithTheKernel(t *testing.T) {
	facts, err := host.New().Discover(t.Context())
	must(t, err)
	proc, err := procfs.NewDefaultFS()
	must(t, err)
	memory, err := proc.Meminfo()
	must(t, err)
	if got := facts.Resources[schema.Memory]; got != schema.Quantity(*memory.MemTotalBytes) {
		t.Errorf("memory is %d, and /proc/meminfo has %d", got, *memory.MemTotalBytes)
	}
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	must(t, err)
	if got := facts.Attributes; got["kernel"] != strings.TrimSpace(string(release)) || got["os"] != "linux" || got["arch"] != runtime.GOARCH || got["cpu_model"] == "" {
		t.Errorf("attributes are %v", got)
	}
}

func TestCPUsAreThoseOfTheAffinityMask(t *testing.T) {
	if os.Getenv("PINNED") != "" {
		facts, err := host.New().Discover(t.Context())
		if err != nil || facts.Resources[schema.CPU] != schema.Whole {
			t.Fatalf("pinned to one CPU, it found %v, %v", facts.Resources, err)
		}
		return
	}
	runtime.LockOSThread() // The pinned thread ends with the test.
	var allowed, one unix.CPUSet
	must(t, unix.SchedGetaffinity(0, &allowed))
	for cpu := 0; one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	must(t, unix.SchedSetaffinity(0, &one))
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "PINNED=1")
	if text, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
}

func TestUsageCountsABusyCoreAndMemory(t *testing.T) {
	provider := host.New()
	facts, err := provider.Discover(t.Context())
	must(t, err)
	done := t.Context()
	go func() {
		for done.Err() == nil {
			runtime.Gosched()
		}
	}()
	// A virtual machine may be given no time during any one sample.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		usage, err := provider.(providers.Meter).Usage(t.Context())
		must(t, err)
		if usage[schema.CPU] > facts.Resources[schema.CPU] || usage[schema.Memory] <= 0 || usage[schema.Memory] >= facts.Resources[schema.Memory] || time.Now().After(deadline) {
			t.Fatalf("%v is in use, of %v", usage, facts.Resources)
		}
		if usage[schema.CPU] >= schema.Whole/2 {
			return
		}
	}
}

func isBusy(t *testing.T, address net.Addr) bool {
	t.Helper()
	ports, err := host.New().(providers.PortLister).BusyPorts(t.Context())
	must(t, err)
	port := schema.Port(netip.MustParseAddrPort(address.String()).Port())
	return ports.Covers(schema.PortSpan{First: port, Last: port})
}

func TestListeningAndBoundPortsAreBusy(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener, err := net.Listen("tcp", address)
			if err != nil && address[0] == '[' {
				t.Skipf("this machine has no IPv6: %v", err)
			}
			must(t, err)
			socket, err := net.ListenPacket("udp", address)
			must(t, err)
			connection, err := net.Dial("tcp", listener.Addr().String())
			must(t, err)
			if tcp, udp := isBusy(t, listener.Addr()), isBusy(t, socket.LocalAddr()); !tcp || !udp {
				t.Errorf("busy: TCP %t, UDP %t", tcp, udp)
			}
			if isBusy(t, connection.LocalAddr()) {
				t.Error("the port of an outgoing connection counts as busy")
			}
			must(t, connection.Close())
			must(t, socket.Close())
			must(t, listener.Close())
		})
	}
}
