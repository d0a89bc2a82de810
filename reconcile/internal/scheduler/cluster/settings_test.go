package cluster

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

// vary returns a job with another value in one field.
func vary(t *testing.T, plain schema.JobSpec, field reflect.StructField) schema.JobSpec {
	varied := plain
	for _, value := range []string{`7`, `true`, `"7s"`, `"7"`, `"2030-01-01T00:00:00Z"`, `["x"]`, `[7]`, `[{}]`, `{"x": "x"}`, `{"x": {}}`, `{"gpu": 7}`, `{"timeout": "7s"}`} { // At least one suits the field's type.
		target := reflect.New(field.Type)
		if json.Unmarshal([]byte(value), target.Interface()) == nil {
			reflect.ValueOf(&varied).Elem().FieldByIndex(field.Index).Set(target.Elem())
		}
	}
	if reflect.DeepEqual(varied, plain) {
		t.Errorf("this test has no value for %s", field.Name)
	}
	return varied
}

// Jobs share settings by a key of the arguments that sway placement, so no other may bear on them.
func TestSettingsAndTheirKeyRestOnWhatSwaysPlacement(t *testing.T) {
	c := New(schema.Snapshot{Spec: schema.NewSpec()}, FullCaches)
	plain := c.Spec.CanonicalJob(schema.NewJobSpec())
	plain.Gang = false
	plainKey, _ := appendRequestKey(nil, &plain)
	for field := range reflect.TypeFor[schema.JobSpec]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		varied, sways := vary(t, plain, field), schema.TraitsOf(name).Has(schema.SwaysPlacement)
		key, isKeyed := appendRequestKey(nil, &varied)
		if isShared := isKeyed && slices.Equal(key, plainKey); isShared == sways {
			t.Errorf("a job with %s shares the key of one without: %t", name, isShared)
		}
		if !sways && !reflect.DeepEqual(c.newSettings(&varied), c.newSettings(&plain)) {
			t.Errorf("%s changes a job's settings, and is not marked as SwaysPlacement", name)
		}
	}
}

func TestRequestsThatDifferHaveDifferentKeys(t *testing.T) {
	keyOf := func(arguments string) ([]byte, bool) {
		var spec schema.JobSpec
		if err := json.Unmarshal([]byte(arguments), &spec); err != nil {
			t.Fatal(err)
		}
		return appendRequestKey(nil, &spec)
	}
	seen := map[string]string{}
	for _, arguments := range []string{
		`{}`, `{"queue": "a"}`, `{"pool": "a"}`, `{"resources": {"cpu": 1}}`, `{"resources": {"gpu": 1}}`, `{"resources": {"cpu": 1, "gpu": 1}}`,
	} {
		key, isKeyed := keyOf(arguments)
		if other, isTaken := seen[string(key)]; isTaken || !isKeyed {
			t.Errorf("%s has no key, or that of %s", arguments, other)
		}
		seen[string(key)] = arguments
	}
	for _, arguments := range []string{`{"resources": {"example.com/fpga": 1}}`, `{"env": {"A": "$(HOME)"}}`} {
		if _, isKeyed := keyOf(arguments); isKeyed {
			t.Errorf("%s has a key that cannot tell it from others", arguments)
		}
	}
}
