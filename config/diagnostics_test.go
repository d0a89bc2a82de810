package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// mistake is a source with exactly one, and a part of its diagnostic. A "|" in the source stands for a new line.
type mistake struct{ source, want string }

var mistakes = []mistake{
	{`queue "a" {`, "Unclosed configuration block"},
	{`queue "a" {|order = "fifo|}|queue "b" {|order = "fair"|}`, ":2:14: Invalid multi-line string"},
	{`cluster {} /* open`, "Unclosed comment"},
	{`cluster { name = <<E |a|E|}`, "Invalid heredoc"},
	{"cluster\u00a0{}", "invisible character U+00A0"},
	{"cluster {}\n\rqueue \"a\" {}\n", ":2:1: Invalid character. This line ends with a carriage return alone"},
	{"cluster {}\n# Teams\rqueue \"a\" {}\r", ":2:1: Mixed line endings. This comment holds a carriage return alone"},
	{"// Teams\u2028queue \"a\" {}\u2028", "This comment holds the character U+2028"},
	{`gpus = 1`, "Argument outside a block"},
	{`queu "a" {}|job "j" {|command = ["x"]|queue = queue.a|}`, `Did you mean "queue"?`},
	{`queue {}`, "Wrong labels"},
	{`job "j" { comand = ["x"] }`, `:1:11: Unknown argument. This block has no argument "comand". Did you mean "command"?`},
	{`job "j" {|for_each = {}|bumblebee = 1|}|cluster {}`, "Its arguments are: after_any,"},
	{`job "j" {|command = ["x"]|resources { cpu = 1 }|}`, "Argument written as a block"},
	{`cluster { preemption = {} }`, "Block written as an argument"},
	{`job "j" {|command = ["x"]|nodes = 2|replicas = 1|}`, ":4:12: Replicas do not match"},
	{`job "j" {|command = ["x"]|replicas = 1|role "r" { replicas = 2 }|}`, ":3:12: Replicas do not match"},
	{`job "j" {|command = ["mpirun", "x"]|nodes = 2|launcher = false|}`, ":4:12: Argument without effect"},
	{`cluster {}|cluster {}`, ":2:1: Declared twice"},
	{`cluster {|preemption {}|preemption {}|}`, ":3:1: Declared twice"},
	{`queue "a" {}|queue "t" { for_each = toset(["a"]) }`, "queue.a is already declared on"},
	{`queue "a b" {}`, "Invalid name"},
	{`queue "a" { for_each = ["x"] }|job "j" {|command = ["x"]|queue = "x"|}`, "toset(LIST)"},
	{`queue "a" { for_each = toset([null]) }`, "Invalid element of for_each"},
	{`queue "a" { for_each = queue.a }`, "Cycle of references"},
	{`queue "a" { weight = each.value }`, "Misplaced each"},
	{`locals {|a = local.b|b = local.a|}|queue "q" { weight = try(local.a, 1) }`, "local.a -> local.b -> local.a"},
	{`locals { size = 1 }|queue "q" { weight = true ? 1 : local.sise }`, `Did you mean "size"?`},
	{`locals { size = 1 }|queue "q" { weight = size }`, "Did you mean local.size?"},
	{`cluster { packing = spread }`, "put it in double quotes"},
	{`cluster { packing = "sprad" }`, `Did you mean "spread"?`},
	{`cluster { name = now() }`, "Unknown function"},
	{`cluster { name = node.name }`, "Misplaced node"},
	{`queue "nlp" {}|queue "b" { parent = queue.npl }`, `Did you mean "nlp"?`},
	{`queue "nlp" {}|queue "b" { parent = "nl" }`, `:2:22: Unknown queue. There is no queue named "nl". Did you mean "nlp"?`},
	{`queue "a" {}|queue "b" { parent = queue.a.name }`, "is the object's name"},
	{`queue "a" { parent = queue.b }|queue "b" { parent = queue.a }`, "queue.a -> queue.b -> queue.a"},
	{`queue "a" {}|queue "b" { parent = [] }|job "j" { command = ["x"] }`, "A string is needed, not a list"},
	{`queue "a" { guarantee = { gpu = "x" } }|queue "b" {|parent = "a"|guarantee = { gpu = 1 }|}`, `:1:33: Invalid amount`},
	{`queue "a" { guarantee = "60%" }|queue "b" { guarantee = "60%" }`, ":2:25: Guarantees do not add up"},
	{`queue "a" { limit = { gpus = 1 } }`, `:1:23: Unknown resource. There is no resource named "gpus". Did you mean "gpu"?`},
	{`queue "a" { limit = { gpu = 1, gpu = 2 } }`, "Duplicate key"},
	{`queue "a" { weight = 1 / 0 }`, "divides by zero"},
	{`queue "a" { weight = 1e99999999 }`, "must be finite"},
	{`queue "a" { max_time_limit = "0s" }`, "above 0"},
	{`queue "a" {|partition {}|}`, "needs pool"},
	{`node_pool "p" { partition = 3 }|queue "a" {|partition { pool = "p" }|}`, "A bool is needed"},
	{`node_pool "p" {}|queue "a" {|partition { pool = "p" }|}`, ":3:20: Pool is no partition"},
	{`node_pool "p" {}|node_pool "q" { host = ["a"] }`, `Did you mean "hosts"?`},
	{`node_pool "p" { match = node.pool == "p" }`, "cannot use node.pool"},
	{`port_range "r" { ports = [1, "9-3"] }`, `:1:30: Invalid port range. The port range "9-3" is reversed: write "3-9".`},
	{`placement "p" { require = "node.a == 1" }`, "no quotes"},
	{`job "j" { command = "sleep 1" }`, "takes a list in square brackets, not a string"},
	{`job "j" { command = [null] }`, "not null"},
	{`job "j" {|command = ["x"]|resources = { memory = 4096 }|}`, "needs a unit"},
	{`job "j" {|command = ["x"]|resources = { memory = "4GX" }|}`, "not an amount of memory"},
	{`job "j" {|command = ["x"]|resources = { gpu = "50%" }|}`, "percentage belongs only"},
	{`job "j" {|command = ["x"]|port "a" { number = 80 }|port "b.c" { number = 80 }|}`, ":4:23: Ports collide"},
	{`job "j" {|command = ["x"]|port "a" { count = 0 }|}`, "at least 1"},
	{`job "j" {|command = ["x"]|constraint {}|constraint { require = node.a < null }|}`, ":4:24: Invalid condition"},
	{`job "j" {|command = ["x"]|dynamic "port" {|for_each = []|labels = ["a"]|content { numbr = 1 }|}|}`, `Did you mean "number"?`},
	{`job "j" {|command = ["x"]|dynamic "port" {|for_each = [1]|content {}|}|}`, "needs labels"},
	{`job "j" {|command = ["x"]|dynamic "constraint" { for_each = [1] }|}`, "exactly one content"},
	{`job "j" {|for_each = toset([for n in range(8000) : "j${n}"])|command = ["x"]|resources = { cpu = each.key }|}`,
		"job.j0: Invalid amount. Cpu: \"j0\" is not a number. The same goes for job.j1, job.j10, job.j100 and 7996 more."},
	{`variable "v" {}|queue "q" { weight = var.v }`, "Variable without a value"},
	{`variable "v" { defalt = 1 }|cluster {}`, `Did you mean "default"?`},
	{`variable "v" {|default = 0|validation {|condition = var.v > 0|error_message = "Not ${var.v}."|}|}|queue "q" { weight = var.v }`, ":2:11: Invalid value for var.v. Not 0."},
	{`variable "v" {|default = null|nullable = false|}|cluster {}`, "nullable = false"},
	{`variable "v" {|default = 1|validation { condition = true }|}|cluster {}`, "needs error_message"},
	{`queue "a" { count = true }`, "CONDITION ? 1 : 0"},
	{`queue "a" { count = -1 }`, "0 or more"},
	{`queue "a" { count = 1.5 }`, "whole number"},
	{`queue "a" { count = null }`, "Invalid count"},
	{`queue "a" {|count = 1|for_each = {}|}`, "Both count and for_each"},
	{`queue "a" { weight = count.index }`, "Misplaced count"},
	{`queue "a" { count = count.index }`, "Misplaced count"},
	{`queue "a" { count = 1 }|queue "b" { parent = queue.a }`, "not a list"},
	{`cluster { count = 1 }`, "Unknown argument"},
	{`queue "a" {|count = 2|name = "a"|}`, "Declared twice"},
	{`queue "a" {|weight = 1 / 0|lifecycle {|precondition {|condition = false|error_message = "Not ${1 + 1}."|}|}|}|queue "b" { parent = "a" }`, ":5:13: Precondition failed. Not 2."},
	{`queue "a" {|lifecycle {|precondition {|condition = null|error_message = ""|}|}|}`, "A bool is needed"},
	{`queue "a" {|lifecycle { prevent_destory = true }|}`, `Did you mean "prevent_destroy"?`},
	{`queue "a" {|lifecycle {}|lifecycle {}|}`, "Declared twice"},
	{`cluster {}|removed {}`, "needs from"},
	{`cluster {}|removed { from = queue.a }`, "takes only a job"},
	{`cluster {}|removed { from = module.a }`, "takes only a job"},
	{`cluster {}|removed { from = job }`, "Name one object"},
	{`job "j" { command = ["x"] }|removed { from = job.j }`, ":2:18: Removed job is still declared"},
	{`removed {|from = job.j|lifecycle { destroy = false }|}`, "cannot outlive its block"},
	{`cluster {}|output "o" {}`, "needs value"},
	{`cluster {}|output "a b" { value = 1 }`, "Invalid name"},
	{`cluster {}|output "o" { value = 1 }|output "o" { value = 2 }`, "output.o is already declared"},
	{`cluster {}|output "o" { value = { a = [sensitive(1)] } }`, "Add sensitive = true"},
	{`cluster {}|output "o" { value = format("%2000000s", "") }`, ":2:22: Output too large"},
	{`cluster {}|check "c" {}`, "Check without an assert"},
	{`cluster {}|check "c" {|assert { condition = true }|}`, "needs error_message"},
	{`cluster {}|check "c" {|assert {|condition = length(plan.evicted) == 0|error_message = "x"|}|}`, `no key "evicted"`},
	{`cluster {}|check "c" {|assert {|condition = plan.stops > 0|error_message = "x"|}|}`, "A number is needed"},
	{`cluster {}|check "c" {|assert {|condition = alltrue([for e in plan.stops : e.queu != "a"])|error_message = "x"|}|}`, `Did you mean "queue"?`},
	{`cluster {}|check "c" {|assert {|condition = true|error_message = join(",", plan.stops[*].name)|}|}`, `no key "name"`},
	{`queue "a" { weight = length(plan.stops) }`, "Misplaced plan"},
	{`cluster {}|resource "aws_instance" "a" {}`, `Not supported. "resource" is Terraform's`},
	{`cluster {}|provider "aws" {}`, `"provider" is Terraform's`},
	{`cluster {}|data "http" "a" {}`, `"data" is Terraform's`},
	{`cluster {}|terraform {}`, `"terraform" is Terraform's`},
	{`cluster {}|import {}`, `"import" is Terraform's`},
	{`cluster { name = try(data.http.a.body, "") }`, `"data" is Terraform's`},
	{`cluster { name = terraform.workspace }`, "no workspaces"},
	{`cluster { name = path.cwd }`, `"path.cwd" is Terraform's`},
	{`queue "a" { depends_on = [aws_vpc.a] }`, `"depends_on" is Terraform's`},
	{`queue "a" {|lifecycle { ignore_changes = all }|}`, `"ignore_changes" is Terraform's`},
	{`queue "a" {|lifecycle {|postcondition { condition = self.a }|}|}`, `"postcondition" is Terraform's`},
	{`variable "v" {|type = numbr|}|cluster {}`, "Invalid type specification"},
}

func init() {
	mistakes = append(mistakes, sharingMistakes...)
	for index := range mistakes {
		mistakes[index].source = strings.ReplaceAll(mistakes[index].source, "|", "\n")
	}
}

func TestOneMistakeGivesOneDiagnostic(t *testing.T) {
	for _, each := range mistakes {
		t.Run(each.want, func(t *testing.T) {
			_, err := Load(write(t, tree{"a.hcl": each.source}), Options{})
			if found := mustRefuse(t, err, each.want); len(found) != 1 || len(found[0].details) != 1 {
				t.Errorf("want one mistake, got:\n%v", err)
			}
		})
	}
}

func TestEveryMistakeInOneRun(t *testing.T) {
	t.Chdir(write(t, tree{
		"a.hcl": "queue \"a\" {\n\torder = \"\x1b[2J\"\n  weight = local.inBrokenFile\n}\n",
		"b.hcl": "locals {\n  inBrokenFile =\n}\n",
		"c.hcl": "node \"n\" {\n  for_each = toset([\"x\", \"y\"])\n  drain = \"maybe\"\n}\n",
	}))
	_, err := Load(".", Options{})
	const want = `Error: Invalid choice

  on a.hcl line 2:
  2 |   order = "\x1b[2J"
    |           ^^^^^^^^^

"order" must be "fair" or "fifo", not "\x1b[2J".

Error: Invalid expression

  on b.hcl line 2:
  2 |   inBrokenFile =
    |                 ^

Expected the start of an expression, but found an invalid
expression token.

Error: Wrong type of value

  on c.hcl line 3, for node.x:
  3 |   drain = "maybe"
    |           ^^^^^^^

True or false is needed, not "maybe".
The same goes for node.y.
`
	if diff := cmp.Diff(want, render(t, err, 60)); diff != "" {
		t.Error(diff)
	}
}
