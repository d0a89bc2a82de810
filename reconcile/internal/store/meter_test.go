package store

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func TestMetersAreStoredDroppedAndRestored(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		store := open(t, options)
		term, want := lead(t, store)
		// They need a journal, and "a-b/" sorts before "a/" as a key.
		for _, queue := range []schema.QueueName{"a", "a-b"} {
			for user := range 5000 {
				want.Meters = append(want.Meters, schema.Meter{
					MeterKey: schema.MeterKey{Kind: schema.FairShareMeter, Queue: queue, User: schema.UserName(fmt.Sprintf("user%04d", user))},
					Rate:     schema.Amount{"gpu:h100": 500}, Since: noon, Level: map[schema.Resource]float64{schema.GPU: 1 / float64(user+1)},
				})
			}
		}
		var batch Batch
		batch.PutMeters(want.Meters)
		commit(t, term, &batch)
		expectState(t, must(store.Load(t.Context()))(t), want)

		batch = Batch{}
		batch.PutMeters([]schema.Meter{{MeterKey: want.Meters[7].MeterKey}})
		commit(t, term, &batch)
		want.Meters = slices.Delete(want.Meters, 7, 8)
		backup := must(DecodeBackup(bytes.NewReader(fileOf(t, must(store.Backup(t.Context()))(t)))))(t)
		elsewhere := Options{Dir: t.TempDir()}
		if err := Restore(t.Context(), elsewhere, backup); err != nil {
			t.Fatal(err)
		}
		restored := must(open(t, elsewhere).Load(t.Context()))(t)
		expectRestored(t, restored, want)
		if got := len(restored.Snapshot().Meters); got != len(want.Meters) {
			t.Errorf("the snapshot has %d meters", got)
		}
	})
}

func TestOnlyAChargeWithAGPUTypeNeedsTheNewFormat(t *testing.T) {
	untyped := Charge{Account: Account{Queue: "q", Resources: schema.Amount{schema.GPU: schema.Whole}}, Job: 1, End: 5}
	typed := untyped
	typed.GPUType = "h100"
	for want, charges := range map[string][]Charge{`{"format":1,`: {untyped}, `{"format":2,`: {untyped, typed}} {
		encoded := must(encode(newChargesRecord(charges)))(t)
		last := len(charges) - 1
		if !bytes.HasPrefix(encoded, []byte(want)) || must(decodeCharges("key", encoded))(t)[last].GPUType != charges[last].GPUType {
			t.Errorf("want %s, got %s", want, encoded)
		}
	}
}
