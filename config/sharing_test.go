package config

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	h100    = `gpu_type "h100" { match = node.gpu_model == "H100" }|`
	oneHour = `start = "2030-03-31T22:00Z"|end = "2030-03-31T23:00Z"|`
)

// sharingMistakes are mistakes in the blocks and arguments that share by GPU type and over time.
var sharingMistakes = []mistake{
	{`gpu_type "h100" {}`, "A gpu_type needs match"},
	{`gpu_type "other" { match = true }`, `"other" stands for the GPUs that have no type`},
	{`gpu_type "h100" { match = "H100" }`, "no quotes"},
	{`gpu_type "h100" { mach = true }`, `Did you mean "match"?`},
	{`gpu_type "h100" { match = node.gpu_type == "h100" }`, "cannot use node.gpu_type"},
	{`gpu_type "t" {|count = 33|match = true|}`, "at most 32 GPU types"},
	{h100 + `node_pool "p" { match = node.gpu_type == "h100" }`, "cannot use node.gpu_type"},
	{h100 + `node "n" { attributes = { gpu_type = "h100" } }`, "gpu_type blocks"},
	{h100 + `node "n" { limit = { "gpu:h100" = 1 } }`, "Only a queue's guarantee and limits"},
	{h100 + `cluster { share_by = "gpu:h100" }`, "Only a queue's guarantee and limits"},
	{h100 + `queue "a" { limit = { "gpu:h10" = 1 } }`, `:2:23: Unknown gpu_type. There is no gpu_type named "h10". Did you mean "h100"?`},
	{h100 + `queue "a" { limit = { h100 = 1 } }`, `Did you mean "gpu:h100"?`},
	{h100 + `queue "a" { limit = { "gpu:other" = 1 } }`, "have no type"},
	{h100 + `queue "a" { limit = { "gpu:h100" = 0.5 } }`, "counts whole GPUs"},
	{h100 + `queue "a" {|guarantee = { "gpu:h100" = 2 }|limit = { "gpu:h100" = 1 }|}`, "Guarantee above the limit"},
	{h100 + `queue "a" {|guarantee = { "gpu:h100" = 2 }|limit = { gpu = 1 }|}`, "Guarantee above the limit"},
	{h100 + `queue "a" { guarantee = { "gpu:h100" = 2 } }|queue "b" {|parent = "a"|guarantee = { "gpu:h100" = 3 }|}`, "Guarantees do not add up"},
	{`gpu_type "h100" { match = 3 }|queue "a" { limit = { "gpu:h100" = 1 } }`, ":1:27: "},
	{h100 + `job "j" {|command = ["x"]|resources = { "gpu:h100" = 1 }|}`, "A job asks for gpu, and lists its gpu_types."},
	{h100 + `job "j" {|command = ["x"]|gpu_types = ["h100"]|}`, ":4:13: Argument without effect"},
	{h100 + `job "j" {|command = ["x"]|resources = { gpu = 1 }|gpu_types = ["H100"]|}`, `Did you mean "h100"?`},
	{h100 + `job "j" {|command = ["x"]|resources = { gpu = 1 }|gpu_types = [gpu_type.h100, "h100"]|}`, "Type listed twice"},
	{h100 + `job "j" {|command = ["x"]|resources = { gpu = 1 }|gpu_types = gpu_type.h100|}`, "takes a list in square brackets"},
	{`job "j" {|command = ["x"]|gpu_memory = 20|}`, "needs a unit"},
	{`job "j" {|command = ["x"]|gpu_memory = "1PiB"|}`, ":3:14: "},
	{`job "j" {|command = ["x"]|gpu_memory = "20GiB"|resources = { gpu = 0.5 }|}`, "Two fractions"},

	{`cluster { time_zone = "Berlin" }`, `:1:23: Invalid time zone. "Berlin" is not a time zone, such as "Europe/Berlin"`},
	{`cluster { time_zone = "Local" }`, "Invalid time zone"},
	{`cluster { fair_share = true }`, "Block written as an argument"},
	{`cluster {|fair_share { half_life = "1s" }|}`, `:2:26: Duration out of range`},
	{`cluster {|fair_share { half_life = 7 }|}`, ":2:26: "},
	{`cluster {|fair_share {}|fair_share {}|}`, ":3:1: Declared twice"},
	{`cluster {|preemption {|enabled = false|fair_share = true|}|}`, ":4:14: Argument without effect"},

	{`queue "a" { total_limit = { gpus = 1 } }`, `Did you mean "gpu"?`},
	{`queue "a" {|guarantee = { gpu = 8 }|total_limit = { gpu = 4 }|}`, ":2:15: Guarantee above the limit"},
	{`node_pool "p" { partition = true }|queue "a" { total_limit = { gpu = 4 } }|queue "b" {|parent = "a"|partition {|pool = "p"|guarantee = { gpu = 8 }|}|}`, "Guarantee above the limit"},
	{`queue "a" { min_runtime = "soon" }`, ":1:27: Invalid duration"},
	{`queue "a" {|allowance {}|}`, "An allowance needs gpu_hours"},
	{`queue "a" {|allowance { gpu_hours = -1 }|}`, ":2:25: Number out of range"},
	{`queue "a" {|allowance { gpu_hours = "100h" }|}`, ":2:25: "},
	{`queue "a" {|allowance {|gpu_hours = 1|period = "monthly"|}|}`, `Did you mean "month"?`},
	{`queue "a" {|allowance {|gpu_hours = 1|then = "stop"|}|}`, `must be "wait" or "borrow"`},
	{`queue "a" {|allowance {|gpu_hours = 1|then = "borrow"|}|}`, ":4:8: Argument without effect"},
	{`queue "a" {|allowance { gpu_hours = 1 }|allowance { gpu_hours = 2 }|}`, ":3:1: Declared twice"},
	{`queue "a" {|idle_gpu { below = "0%" }|}`, "Number out of range"},
	{`queue "a" {|idle_gpu { below = 5 }|}`, "is not a percentage"},
	{`queue "a" {|idle_gpu { after = "1s" }|}`, "10s"},
	{`queue "a" {|idle_gpu { action = "kill" }|}`, `must be "flag" or "evict"`},

	{`maintenance "m" { start = "2030-03-31T22:00Z" }`, "This block needs end"},
	{`maintenance "m" {|start = "2030-03-31 22:00"|end = "2030-03-31T23:00Z"|}`, ":2:9: Invalid time"},
	{`maintenance "m" {|start = "2030-03-31T22:00Z"|end = "2030-03-31T23:00+02:00"|}`, ":3:7: End before the start"},
	{`maintenance "m" {|` + oneHour + `hosts = ["gpu-[9-1]"]|}`, "Invalid host pattern"},
	{`maintenance "m" {|` + oneHour + `queues = []|}`, "Unknown argument"},
	{`maintenance "m" {|` + oneHour + `count = 257|}`, "Too many windows"},
	{`reservation "r" {|` + oneHour + `hosts = ["a"]|}`, "A reservation needs queues"},
	{`queue "nlp" {}|reservation "r" {|` + oneHour + `hosts = ["a"]|queues = ["nl"]|}`, `Did you mean "nlp"?`},
	{`queue "a" {}|reservation "r" {|` + oneHour + `queues = ["a"]|}`, "Nothing reserved"},
	{`queue "a" {}|reservation "r" {|` + oneHour + `queues = ["a"]|hosts = ["a"]|resources = { gpu = 0 }|}`, "Nothing reserved"},
	{`queue "a" {}|reservation "r" {|` + oneHour + `queues = ["a"]|resources = { gpu = "50%" }|}`, "percentage belongs only"},
	{`queue "a" {}|reservation "r" {|` + oneHour + `queues = ["a"]|resources = { gpu = 0.5 }|}`, "counts whole GPUs"},
}

func TestASpellingOfSharingChangesNothing(t *testing.T) {
	for short, long := range map[string]string{
		`cluster {}`:                                `cluster {|time_zone = "UTC"|preemption { fair_share = false }|}`,
		`cluster {|fair_share {}|}`:                 `cluster {|fair_share { half_life = "168h" }|}`,
		`queue "a" {|allowance { gpu_hours = 5 }|}`: `queue "a" {|total_limit = {}|allowance {|gpu_hours = "5"|period = "month"|then = "wait"|}|}`,
		`maintenance "m" {|` + oneHour + `}`:        `maintenance "m" {|start = "2030-04-01 00:00+02:00"|end = "2030-03-31t23:00:00z"|}`,
	} {
		if diff := cmp.Diff(mustLoad(t, lines(tree{"a.hcl": short}), Options{}), mustLoad(t, lines(tree{"a.hcl": long}), Options{})); diff != "" {
			t.Errorf("%s: %s", long, diff)
		}
	}
}
