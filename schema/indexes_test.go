package schema

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestIndexSetsHaveOneText(t *testing.T) {
	for text, want := range map[string]string{
		"0-99,120": "0-99,120", "120 , 0 - 99": "0-99,120", "007": "7", "0-10:4": "0-8:4", "3,1,2,2": "1-3", "0,5-7": "0,5-7",
		"0-8:2,1-9:2": "0-9", "0-5,3-9": "0-9", "0-999999999:10000": "0-999990000:10000",
	} {
		if set, err := ParseIndexSet(text); err != nil || set.String() != want {
			t.Errorf("%q reads as %q (%v), want %q", text, set, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "not an index", "1,,2": "not an index", "-1": "not an index", "5:2": "not an index", "0-9%2": "not an index",
		"1000000000": "not an index", "9-1": "reversed", "0-9:0": "step of 0", "0-999999999": "more than 100000",
	} {
		if _, err := ParseIndexSet(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestAnIndexSetAgreesWithASortedList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		list := random.Perm(30)[:1+random.IntN(30)]
		set := NewIndexSet(list...)
		slices.Sort(list)
		if again, err := ParseIndexSet(set.String()); err != nil || !reflect.DeepEqual(again, set) || set.Len() != len(list) {
			t.Fatalf("%v is written as %q, which reads as %q (%v)", list, set, again, err)
		}
		for number := -1; number <= 31; number++ {
			position, isIn := slices.BinarySearch(list, number)
			if set.Below(number) != position || set.Has(number) != isIn || isIn && set.At(position) != number {
				t.Fatalf("%q is wrong about %d", set, number)
			}
		}
	}
}
