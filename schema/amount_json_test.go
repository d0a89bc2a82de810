package schema

import (
	"bytes"
	"encoding/json"
	"maps"
	"testing"
)

// FuzzAmountJSON checks the short cut for compact JSON against the general way, which indented JSON takes.
func FuzzAmountJSON(f *testing.F) {
	for _, text := range []string{
		`{"cpu":4,"gpu":0.5,"memory":1024}`, `{}`, `null`, `{"cpu":1,"cpu":2}`, `{"cpu":"1"}`, `{"cpu":-1}`, `{"gpu":1e2}`, `{"cpu":0.0001}`,
		`{"cpu":100000000}`, `{"cpu":100000001}`, `{"memory":9223372036854775807}`, `{"cpu":1,"a,\"b\u0007":2}`, `{"cpu":{"gpu":1}}`, `{"cpu":null}`,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var indented bytes.Buffer
		if json.Indent(&indented, text, "", " ") != nil {
			return
		}
		var got, want, again Amount
		err, wantErr := json.Unmarshal(text, &got), json.Unmarshal(indented.Bytes(), &want)
		if (err == nil) != (wantErr == nil) || err == nil && !maps.Equal(got, want) {
			t.Fatalf("%s gave %v and %v, and indented %v and %v", text, got, err, want, wantErr)
		}
		if encoded, err := json.Marshal(got); err != nil || json.Unmarshal(encoded, &again) != nil || !maps.Equal(got, again) {
			t.Fatalf("%v was written as %s (%v), and read as %v", got, encoded, err, again)
		}
	})
}
