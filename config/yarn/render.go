package yarn

import (
	"fmt"
	"strings"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/config/internal/syntax"
	"github.com/clusterctl/clusterctl/config/internal/text"
	"github.com/clusterctl/clusterctl/schema"
)

const commentColumns = 100

func labelCondition(name label) schema.Condition {
	condition, err := config.ParseCondition("node." + labelAttribute + " == " + schema.Quote(string(name)))
	if err != nil {
		panic(err) // The name is valid.
	}
	return condition
}

func render(spec *schema.Spec, documents []document, notes []note) (source []byte, lines []string, err error) {
	blocks, err := config.Write(spec)
	if err != nil {
		return nil, nil, fmt.Errorf("the configuration cannot be written as one file: %w", err)
	}
	var out strings.Builder
	out.WriteString("# Imported from Hadoop YARN:\n")
	for _, read := range documents {
		fmt.Fprintf(&out, "#   %s\n", text.Printable(read.filename))
	}
	if len(notes) > 0 {
		out.WriteString("# The end of this file lists what is left out or approximated.\n")
	}
	fmt.Fprintf(&out, "\n%s", blocks)
	writeNotes(&out, notes)
	if out.Len() > syntax.MaxFileMiB<<20 {
		return nil, nil, fmt.Errorf("with its %d notes the configuration is larger than %d MiB, which is the limit of one file", len(notes), syntax.MaxFileMiB)
	}
	for _, one := range notes {
		lines = append(lines, one.String())
	}
	return []byte(out.String()), lines, nil
}

// writeNotes gives each reason once, followed by the settings that it is about.
func writeNotes(out *strings.Builder, notes []note) {
	if len(notes) == 0 {
		return
	}
	var order []string
	alike := map[string][]note{}
	for _, one := range notes {
		if alike[one.reason] == nil {
			order = append(order, one.reason)
		}
		alike[one.reason] = append(alike[one.reason], one)
	}
	out.WriteString("\n# Left out or approximated\n")
	for _, reason := range order {
		out.WriteString("#\n#")
		column := 1
		for word := range strings.FieldsSeq(reason) {
			if column > 1 && column+1+len(word) > commentColumns {
				out.WriteString("\n#")
				column = 1
			}
			out.WriteString(" " + word)
			column += 1 + len(word)
		}
		out.WriteString("\n")
		for _, one := range alike[reason] {
			if one.file != "" {
				fmt.Fprintf(out, "#   %s\n", one.place())
			}
		}
	}
}
