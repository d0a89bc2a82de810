package syntax

import (
	"reflect"
	"strings"
	"testing"
)

const plainBlock = "job \"a\" {\n  command = [\"é\", \"${var.b}\"] # c\n}\n"

// middles go between two plain blocks. Each says whether the file can then be parsed in pieces.
var middles = map[string]bool{
	"":                                true,
	"\n# note\nqueue \"q\" {}\n":      true,
	"a {\n  b = <<-X\n  c\n  X\n}\n":  true,
	"a {\n  b = <<X\n{\n}\nX\n}\n":    false,
	"a {\n  b = {\n}\n}\n":            false,
	"/*\na {\n}\nb {\n}\n*/\n":        false,
	"/*\na {\n}\n":                    false,
	"a {\n  b = << X\nX\n}\n":         false,
	"a {\n  b = \"\n}\n":              false,
	"\uFEFF":                          false,
	"a = {\n}\na = {\n}\n":            false,
	nested("(", ")", maxBrackets-1):   true,
	nested("(", ")", maxBrackets):     false,
	nested("[\n", "]\n", maxBrackets): false,
	nested("\"${\n", "}\"", 50):       false,
	nested("<<X\n${", "}\nX\n", 50):   false,
	nested("1", "", MaxNumberBytes-1): true,
	nested("1", "", MaxNumberBytes):   false,
	nested("!", "", maxChain):         true,
	nested("!", "", maxChain+1):       false,
	nested("!/*\n*/", "", maxChain+1): false,
}

func nested(opener, closer string, depth int) string {
	return "a {\n  b = " + strings.Repeat(opener, depth) + "1" + strings.Repeat(closer, depth) + "\n}\n"
}

func TestWhichFilesParseInPieces(t *testing.T) {
	for middle, want := range middles {
		if got := parseInPieces("a.hcl", plainBlock+middle+plainBlock) != nil; got != want {
			t.Errorf("%.60q: parsed in pieces is %t, want %t", middle, got, want)
		}
	}
}

func FuzzPiecesMatchTheWhole(f *testing.F) {
	for middle := range middles {
		f.Add(plainBlock + middle + plainBlock)
	}
	f.Fuzz(func(t *testing.T, source string) {
		pieced := parseInPieces("a.hcl", source)
		if pieced == nil {
			return
		}
		whole, mistakes := parseWhole("a.hcl", source)
		if whole == nil {
			t.Fatalf("only the whole has mistakes: %v", mistakes)
		}
		if len(whole.Attributes) > 0 || !reflect.DeepEqual(pieced.Blocks, whole.Blocks) {
			t.Error("the pieces differ from the whole")
		}
	})
}
