package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/schema"
)

// someCharges makes up single-task jobs of 200 users, which end about a second apart.
func someCharges(first, count int) []Charge {
	random := rand.New(rand.NewPCG(uint64(first), 0))
	charges := make([]Charge, count)
	for index := range charges {
		user, end := random.IntN(200), Milliseconds(noon.UnixMilli())+Milliseconds(1000*(first+index)+random.IntN(1000))
		charges[index] = Charge{
			Account: Account{
				Queue: schema.QueueName(fmt.Sprint("team-", user/10)), User: schema.UserName(fmt.Sprint("user-", user)), Pool: "a100",
				Resources: schema.Amount{schema.CPU: 4000, schema.Memory: 32 << 30, schema.GPU: schema.Whole << random.IntN(2)},
			},
			Job: schema.JobID(first + index + 1 + random.IntN(1000)), Name: schema.JobName(fmt.Sprint("train-", random.IntN(1000))),
			Start: end - Milliseconds(random.IntN(10_000_000)), End: end, Evicted: random.IntN(20) == 0,
		}
	}
	return charges
}

func addCharges(t *testing.T, term *Term, ledger *Ledger, charges []Charge) {
	t.Helper()
	var batch Batch
	batch.AddCharges(ledger, charges)
	succeed(t, term.Secure(&batch))
}

func readCharges(t *testing.T, term *Term, ledger Ledger, after Milliseconds) (all []Charge, err error) {
	err = term.Charges(t.Context(), ledger, after, func(charges []Charge) error {
		all = append(all, charges...)
		return nil
	})
	slices.SortStableFunc(all, func(a, b Charge) int { return cmp.Compare(a.End, b.End) })
	return all, err
}

func expectCharges(t *testing.T, term *Term, ledger Ledger, want []Charge) {
	t.Helper()
	got, err := readCharges(t, term, ledger, 0)
	succeed(t, err)
	if !slices.EqualFunc(got, want, func(a, b Charge) bool { return fmt.Sprint(a) == fmt.Sprint(b) }) {
		t.Fatalf("the charges differ (-want +got):\n%.3000s", gocmp.Diff(want, got))
	}
}

func TestEveryChargeIsKeptOnceThroughPagesRestartsAndBackups(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		store := open(t, options)
		term, state := lead(t, store)
		var all []Charge
		for _, count := range slices.Concat(slices.Repeat([]int{7}, 170), []int{5000, 1, 3}) {
			before, charges := state.Ledger, someCharges(len(all), count)
			addCharges(t, term, &state.Ledger, charges)
			if all = append(all, charges...); len(state.Ledger.Pages) > len(before.Pages) { // The page is still in the journal.
				expectCharges(t, term, before, all[:len(all)-count])
				expectCharges(t, term, state.Ledger, all)
				expectState(t, must(store.Load(t.Context()))(t), state)
			}
		}
		if pages, recent := len(state.Ledger.Pages), countKeys(t, store, chargesPrefix); pages < 3 || recent != 2 {
			t.Errorf("there are %d pages and %d recent records", pages, recent)
		}
		backup := must(DecodeBackup(bytes.NewReader(fileOf(t, must(store.Backup(t.Context()))(t)))))(t)
		elsewhere := Options{Dir: t.TempDir()}
		succeed(t, Restore(t.Context(), elsewhere, backup))
		term, state = lead(t, open(t, elsewhere))
		expectCharges(t, term, state.Ledger, all)
	})
}

func TestOnlyPagesThatEndedBeforeATimeAreSkippedOrExpire(t *testing.T) {
	t.Parallel()
	store := open(t, Options{Dir: t.TempDir()})
	term, state := lead(t, store)
	all := someCharges(0, 6000)
	addCharges(t, term, &state.Ledger, all)
	whole, cut := state.Ledger, all[4000].End
	later := must(readCharges(t, term, whole, cut))(t)
	if len(later) < 2000 || len(later) == len(all) {
		t.Fatalf("%d charges were read", len(later))
	}

	var batch Batch
	batch.ExpireCharges(&state.Ledger, cut)
	commit(t, term, &batch)
	expectState(t, must(store.Load(t.Context()))(t), state)
	expectCharges(t, term, state.Ledger, later)
	if lastExpired := all[len(all)-len(later)-1].End; state.Ledger.Since != lastExpired {
		t.Errorf("the ledger is whole since %d, and the last charge to expire ended at %d", state.Ledger.Since, lastExpired)
	}
	if _, err := readCharges(t, term, whole, 0); !errors.Is(err, ErrUsageExpired) {
		t.Errorf("an older copy of the ledger gives %v", err)
	}
}

func TestChargesWithTheLongestNamesAndOneEndFitTheirRecords(t *testing.T) {
	t.Parallel()
	term, state := lead(t, open(t, Options{Dir: t.TempDir()}))
	charges := someCharges(0, 1500)
	for index := range charges {
		long := fmt.Sprintf("%0*d", schema.MaxNameBytes, index)
		charges[index].Name, charges[index].Queue, charges[index].Pool = schema.JobName(long), schema.QueueName(long), schema.PoolName(long)
		charges[index].User, charges[index].Start, charges[index].End = schema.UserName(strings.Repeat("<", schema.MaxNameBytes)), 1, 2
	}
	addCharges(t, term, &state.Ledger, charges[:50])
	addCharges(t, term, &state.Ledger, charges[50:])
	expectCharges(t, term, state.Ledger, charges)
}

func FuzzCharges(f *testing.F) {
	for _, count := range []int{0, 1, 30} {
		encoded, _ := encode(newChargesRecord(someCharges(0, count))) // Made-up charges always encode.
		f.Add(encoded)
	}
	f.Add([]byte(`{"format": 1, "record": {"accounts": [], "account": [0], "job": [1], "name": [""], "end": [1], "length": [1], "evicted": [1]}}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		charges, err := decodeCharges("key", value)
		if wantNamedFailure(t, err); err != nil {
			return
		}
		again := must(decodeCharges("key", must(encode(newChargesRecord(charges)))(t)))(t)
		if fmt.Sprint(again) != fmt.Sprint(charges) {
			t.Errorf("%v is stored as %v", charges, again)
		}
	})
}

// BenchmarkAMillionCharges reports what they take in etcd, and how long they take to read.
func BenchmarkAMillionCharges(b *testing.B) {
	const count, perRound = 1_000_000, 100
	store, err := Open(b.Context(), Options{Dir: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = store.Close() }()
	term, err := store.Campaign(b.Context(), func() {})
	if err != nil {
		b.Fatal(err)
	}
	defer term.Resign()
	state, err := term.Load()
	var batch Batch
	for first := 0; err == nil && first < count; first += perRound {
		batch.AddCharges(&state.Ledger, someCharges(first, perRound))
	}
	if err := cmp.Or(err, term.Commit(&batch)); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		read := 0
		err := term.Charges(b.Context(), state.Ledger, 0, func(charges []Charge) error {
			read += len(charges)
			return nil
		})
		if err != nil || read != count {
			b.Fatal(read, err)
		}
	}
	size := 0
	for key, value := range batch.writes {
		size += len(key) + len(value)
	}
	b.ReportMetric(float64(size)/count, "bytes/charge")
}
