package schema

import (
	"maps"
	"reflect"
	"slices"
	"testing"
)

func TestEveryArgumentOfAJobHasItsTraits(t *testing.T) {
	unused := maps.Clone(jobTraits)
	for _, field := range jobFields {
		if _, isListed := jobTraits[field.name]; !isListed {
			t.Errorf("jobTraits has no row for %q: say whether it replaces the job, sways placement or is private", field.name)
		}
		if field.traits.Has(Secret) && !field.traits.Has(Private) {
			t.Errorf("%s is secret, and exported workloads would hold it", field.name)
		}
		delete(unused, field.name)
	}
	if len(unused) > 0 {
		t.Errorf("JobSpec has no field for %q", slices.Sorted(maps.Keys(unused)))
	}
}

// jobWith returns a job that sets only its field at an index.
func jobWith(t *testing.T, index int) (job JobSpec) {
	switch field := reflect.ValueOf(&job).Elem().Field(index); field.Kind() {
	case reflect.String:
		field.SetString("x")
	case reflect.Bool:
		field.SetBool(true)
	case reflect.Int, reflect.Int64:
		field.SetInt(7)
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
	case reflect.Slice:
		field.Set(reflect.MakeSlice(field.Type(), 1, 1))
	case reflect.Map:
		field.Set(reflect.MakeMap(field.Type()))
		field.SetMapIndex(reflect.Zero(field.Type().Key()), reflect.Zero(field.Type().Elem()))
	case reflect.Struct:
		field.Field(0).SetString("x")
	default:
		t.Fatalf("this test cannot yet set a %s", field.Kind())
	}
	return job
}

func TestExportsFollowTheTraits(t *testing.T) {
	for index, field := range jobFields {
		job := jobWith(t, index)
		if isDropped := reflect.ValueOf(job.Without(Private)).IsZero(); isDropped != field.traits.Has(Private) {
			t.Errorf("%s is left out as private: %t", field.name, isDropped)
		}
	}
}
