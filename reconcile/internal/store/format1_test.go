package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"
)

// Every release must open this backup whole, so neither file ever changes. It has every field of
// every record, and its version 1 has expired.
const (
	format1Backup   = "testdata/format1.backup"
	format1Contents = "testdata/format1.json"
)

// contents is all that a store holds, but for what a restore renews.
type contents struct {
	*State
	Specs     map[string]any
	Versions  []Version
	Authority Authority
	// Paged is the charges of the ledger's pages.
	Paged []Charge
}

func TestTheBackupOfFormat1OpensWhole(t *testing.T) {
	var want any
	succeed(t, json.Unmarshal(must(os.ReadFile(format1Contents))(t), &want))
	backup := must(DecodeBackup(bytes.NewReader(must(os.ReadFile(format1Backup))(t))))(t)
	onBoth(t, func(t *testing.T, options Options) {
		succeed(t, Restore(t.Context(), options, backup))
		term, state := lead(t, open(t, options))
		expectRestored(t, state, backup.State)
		state.Cluster, state.NextJob = backup.State.Cluster, backup.State.NextJob
		restored := contents{State: state, Specs: map[string]any{}}
		for _, head := range must(term.Heads(t.Context(), upTo(state.Live.Number)))(t) {
			restored.addVersion(must(term.Version(t.Context(), head.Number))(t))
		}
		restored.Authority = must(term.store.Authority(t.Context(), func() (Authority, error) { return Authority{}, os.ErrNotExist }))(t)
		restored.Paged = must(readCharges(t, term, Ledger{Pages: state.Ledger.Pages}, 0))(t)
		var got any
		succeed(t, json.Unmarshal(must(json.Marshal(restored))(t), &got))
		expectKept(t, "", want, got)
	})
}

func upTo[Number ~int64](last Number) (numbers []Number) {
	for number := range last {
		numbers = append(numbers, number+1)
	}
	return numbers
}

func (c *contents) addVersion(version Version) {
	c.Versions, c.Specs[fmt.Sprint(version.Number)] = append(c.Versions, version), version.Spec
}

// expectKept compares two JSON values, of which the second may have gained members.
func expectKept(t *testing.T, path string, want, got any) {
	members, isObject := want.(map[string]any)
	gotMembers, gotObject := got.(map[string]any)
	items, isList := want.([]any)
	gotItems, gotList := got.([]any)
	switch {
	case isObject && gotObject:
		for name, member := range members {
			expectKept(t, path+"."+name, member, gotMembers[name])
		}
	case isList && gotList && len(items) == len(gotItems):
		for index, item := range items {
			expectKept(t, fmt.Sprintf("%s[%d]", path, index), item, gotItems[index])
		}
	case !reflect.DeepEqual(want, got):
		t.Errorf("%s is %v, and was %v", path, got, want)
	}
}
