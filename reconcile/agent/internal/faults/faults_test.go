package faults

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func TestFaultsStayUntilTheyAreCleared(t *testing.T) {
	var ledger Ledger
	device := schema.Device{Type: schema.GPU, ID: "GPU-a"}
	read := func(count uint64, xids ...int) bool {
		device.Index++ // Its index says nothing.
		return ledger.Note(providers.Device{Device: device, Reading: providers.Reading{UncorrectedErrors: &count, NewXids: xids}})
	}
	// expect also takes the ledger through a restart.
	expect := func(when, want string) protocol.FaultMarks {
		t.Helper()
		stored, err := json.Marshal(ledger)
		if ledger = (Ledger{}); err != nil || json.Unmarshal(stored, &ledger) != nil {
			t.Fatalf("cannot store %s: %v", stored, err)
		}
		shown := device
		mark := ledger.Describe(&shown)
		if got := fmt.Sprint(shown.ECCErrors, shown.Xids); got != want {
			t.Errorf("%s: got %s, want %s", when, got, want)
		}
		return protocol.FaultMarks{device.ID: mark}
	}
	if read(0) {
		t.Error("a sound GPU changes the ledger")
	}
	read(2, 94, 48, 94)
	seen := expect("after faults", "true [48 94]")
	if ledger.Clear(protocol.FaultMarks{"GPU-b": seen["GPU-a"]}) || !ledger.Clear(seen) || ledger.Clear(seen) || read(2) {
		t.Error("not just the first clear of this GPU changes the ledger")
	}
	expect("with the same count after a clear", "false []")
	read(3, 48)
	ledger.Clear(seen)
	seen = expect("with a higher count", "true [48]")
	read(0, 79)
	expect("after the driver is loaded anew", "true [48 79]")
	ledger.Clear(seen)
	expect("after a clear that came late", "false [79]")
	read(1)
	expect("with the new driver's first error", "true [79]")
	device.Type = "x.com/fpga"
	expect("of another type", "false []")
}
