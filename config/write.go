package config

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/clusterctl/clusterctl/config/internal/syntax"
	"github.com/clusterctl/clusterctl/schema"
)

// Write returns a valid and canonical spec as one file in the standard layout, from which
// Load gives the same spec. It leaves defaults out.
//
// A spec that no single file can give, such as one beyond the limit on a file's size, comes
// back as the nearest source together with an error that says what stands in the way.
func Write(spec *schema.Spec) ([]byte, error) {
	blocks := writeObjects(spec)
	if len(blocks) == 0 {
		return []byte("# Everything is at its default.\ncluster {}\n"), nil
	}
	source := hclwrite.Format([]byte(strings.Join(blocks, "\n")))
	return source, readBack(string(source), blocks)
}

// WriteJob returns one job block, as a file for submit would have it.
func WriteJob(name schema.JobName, job schema.JobSpec) []byte {
	file := &draft{spec: &schema.Spec{}}
	file.object(schema.JobBlock, string(name), func(d *draft) { d.job(job) })
	return hclwrite.Format([]byte(strings.Join(file.blocks, "\n")))
}

// readBack checks that loading the source, and writing the result, gives the same blocks.
func readBack(source string, blocks []string) error {
	if len(source) > syntax.MaxFileMiB<<20 {
		return fmt.Errorf("it has %.1f MiB, and one file holds at most %d: split it into several, between blocks",
			float64(len(source))/(1<<20), syntax.MaxFileMiB)
	}
	read, err := decodeText("output", source)
	if err != nil {
		// Not wrapped: whoever renders diagnostics would show the source, and with it env.
		return fmt.Errorf("the language refuses a part of it: %.1000s", err.Error())
	}
	again := writeObjects(read)
	for index, block := range blocks {
		if index >= len(again) || again[index] != block {
			header, _, _ := strings.Cut(block, " {")
			return fmt.Errorf("%s holds what the language rounds or normalizes: a fraction of more than 17 digits, or a text that is not in Unicode's form NFC", header)
		}
	}
	return nil
}
