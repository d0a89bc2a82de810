package config

import (
	"fmt"
	"strings"
	"testing"
)

// chain returns locals l0 to l<length>, each made of the one before, for which step holds "@".
func chain(first, step string, length int) string {
	var source strings.Builder
	fmt.Fprintf(&source, "locals {\nl0 = %s\n", first)
	for index := 1; index <= length; index++ {
		fmt.Fprintf(&source, "l%d = %s\n", index, strings.ReplaceAll(step, "@", fmt.Sprintf("local.l%d", index-1)))
	}
	return source.String() + "}\n"
}

func TestLimits(t *testing.T) {
	local := func(expression string) string { return "locals {\nx = " + expression + "\n}\n" }
	const (
		deep    = "Nested too deeply"
		expands = "Configuration expands too far"
		many    = 50_000
	)
	thousand := "locals { r = range(1000) }\n"
	for name, each := range map[string]struct{ source, want string }{
		"brackets":            {local(strings.Repeat("[", many)), deep},
		"blocks":              {strings.Repeat("a {\n", many), deep},
		"unary":               {local(strings.Repeat("-", many) + "1"), deep},
		"unary over lines":    {local("{ for a in b : a => " + strings.Repeat("!\n", many) + "1 }"), deep},
		"conditionals":        {local(strings.Repeat("true ? 1 : ", many) + "1"), deep},
		"splats":              {local("a" + strings.Repeat("[*]", many)), deep},
		"directives":          {local(`"` + strings.Repeat("%{if true}", many) + `"`), deep},
		"mismatched brackets": {local(strings.Repeat("f([)],", many)), deep},
		"open comments":       {strings.Repeat("/* ", 200_000), "Unclosed comment"},
		"digits":              {local(strings.Repeat("1", 1<<20)), "Number too long"},
		"heredoc":             {local("<<E\n" + strings.Repeat("a\n", many) + "E"), "Text too long"},
		"chain of locals":     {chain("1", "@", 30_000) + `locals { a = local.l30000 }`, expands},
		"doubling text":       {chain(`"ab"`, `"${@}${@}"`, 60), expands},
		"doubling list":       {chain(`[1]`, `concat(@, @)`, 60), expands},
		"shared parts":        {chain(`1`, `[@, @]`, 60) + local("local.l60 == local.l60"), expands},
		"deep value":          {chain(`1`, `[@]`, 200) + local("jsonencode(local.l200)"), expands},
		"squaring":            {chain(`10`, `@ * @`, 60), "must be finite"},
		"loops":               {thousand + local("try([for a in local.r : [for b in local.r : [for c in local.r : c]]], 0)"), expands},
		"range":               {local("range(1e15)"), expands},
		"setproduct":          {thousand + local("setproduct(local.r, local.r, local.r)"), expands},
		"format width":        {local(`format("%999999999999999999999s", "")`), expands},
		"format exponent":     {local(`formatlist("%d", ["1e999999999"])`), "must be finite"},
		"indent":              {local(`indent(2000000000, "a\nb")`), expands},
		"replace":             {local(`replace(format("%9999s", ""), " ", format("%9999s", ""))`), expands},
		"replace by pattern":  {local(`replace(format("%9999s", ""), "/ /", format("%9999s", ""))`), expands},
		"join":                {thousand + local(`join(format("%99999s", ""), local.r)`), expands},
		"JSON depth":          {local(`jsondecode("` + strings.Repeat("[", many) + `")`), expands},
		"JSON exponent":       {local(`jsondecode("1e999999999")`), "must be finite"},
		"default of a type":   {`variable "v" { type = object({ a = optional(any, range(1e15)) }) }`, expands},
		"objects":             {thousand + `queue "q" { for_each = merge([for a in range(251) : { for b in local.r : "${a}-${b}" => 1 }]...) }`, "Too many objects"},
		"dynamic blocks": {thousand + "placement \"p\" {\nfor_each = { for n in local.r : n => n }\n" +
			"dynamic \"affinity\" {\nfor_each = local.r\ncontent {}\n}\n}", expands},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Load(write(t, tree{"a.hcl": each.source + "\ncluster {}"}), Options{})
			if found := mustRefuse(t, err, each.want); len(found) != 1 {
				t.Errorf("want one mistake, got:\n%.2000v", err)
			}
		})
	}
}
