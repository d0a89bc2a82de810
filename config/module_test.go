package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/schema"
)

// lines lets a test write a file on one line: each "|" stands for a new line.
func lines(contents tree) tree {
	expanded := tree{}
	for name, content := range contents {
		expanded[name] = strings.ReplaceAll(content, "|", "\n")
	}
	return expanded
}

func outputsOf(spec *schema.Spec) map[schema.OutputName]string {
	values := map[schema.OutputName]string{}
	for name, output := range spec.Outputs {
		values[name] = output.Value.String()
	}
	return values
}

const teamModule = `
variable "name" {}
variable "gpus" {
  type    = number
  default = 1
}
queue "this" {
  name      = var.name
  parent    = queue.research
  guarantee = { gpu = var.gpus }
}
job "notebook" {
  name    = "${var.name}-notebook"
  queue   = queue.this
  command = ["jupyter"]
}
output "queue" { value = queue.this }
`

const research = `queue "research" { guarantee = "100%" }|`

func TestMovingIntoModulesChangesNothing(t *testing.T) {
	flat := research + `job "j" {|command = ["x"]|queue = queue.nlp|}|`
	for name, gpus := range map[string]int{"nlp": 4, "vision": 1} {
		flat += fmt.Sprintf(`queue %q {|parent = queue.research|guarantee = { gpu = %d }|}|job "%[1]s-notebook" {|queue = queue.%[1]s|command = ["jupyter"]|}|`, name, gpus)
	}
	want := mustLoad(t, lines(tree{"a.hcl": flat}), Options{})
	job := func(queue string) string { return `job "j" {|command = ["x"]|queue = ` + queue + `|}|` }
	const both = `module "team" {|source = "./team"|for_each = { nlp = "4", vision = 1 }|name = each.key|gpus = each.value|}|`
	for name, contents := range map[string]tree{
		"a call each": {"a.hcl": research + job("module.a.queue") + `module "a" {|source = "./team"|name = "nlp"|gpus = 4|}|module "b" {|source = "./x/../team/"|name = "vision"|}`},
		"for_each":    {"a.hcl": research + job(`module.team["nlp"].queue`) + both},
		"by name":     {"a.hcl": research + job("queue.nlp") + both},
		"count":       {"a.hcl": research + job("module.team[0].queue") + `module "team" {|source = "./team"|count = 2|name = ["nlp", "vision"][count.index]|gpus = 4 - 3 * count.index|}`},
		"nested":      {"a.hcl": job("queue.nlp") + `module "all" { source = "./all" }`, "all/a.hcl": research + strings.Replace(both, "./team", "../team", 1)},
		"a name is needed to expand": {
			"a.hcl":     `job "all" {|for_each = { j = try(queue.absent, queue.nlp) }|command = ["x"]|queue = each.value|}|module "all" { source = "./all" }`,
			"all/a.hcl": research + strings.Replace(both, "./team", "../team", 1),
		},
	} {
		t.Run(name, func(t *testing.T) {
			contents["team/main.hcl"] = teamModule
			if diff := cmp.Diff(want, mustLoad(t, lines(contents), Options{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOutputs(t *testing.T) {
	spec := mustLoad(t, lines(tree{
		"echo/a.hcl": `variable "a" { default = 1 }|variable "b" { default = 2 }|output "a" { value = var.a }|output "b" { value = var.b }`,
		"has/a.hcl":  `variable "list" {}|output "x" { value = contains(var.list, "x") }`,
		"a.hcl": `cluster {}
			module "one" {|source = "./echo"|a = "left"|b = module.two.a|}
			module "two" {|source = "./echo"|a = "right"|b = module.one.a|}
			module "keyed" {|source = "./echo"|for_each = toset(["x", "y"])|a = each.key|b = each.key == "x" ? module.keyed["y"].a : "-"|}
			module "counted" {|source = "./echo"|count = 2|a = count.index|}
			module "off" {|source = "./echo"|count = 0|}
			module "has" {|source = "./has"|for_each = { no = ["y"], yes = ["x"] }|list = each.value|}
			output "crossed" { value = [module.one.b, module.two.b] }
			output "whole" { value = module.one }
			output "keyed" { value = module.keyed }
			output "splat" { value = module.counted[*].a }
			output "off" { value = [length(module.off), try(module.off[0].a, "none"), can(module.one.absent)] }
			output "has" { value = [for each in module.has : each.x] }
			output "null" { value = one(module.off[*].a) }
			output "exact" { value = [0.1 * 3, toset([]), { a = null }] }`,
	}), Options{})
	want := map[schema.OutputName]string{
		"crossed": `["right", "left"]`,
		"whole":   `{ "a" = "left", "b" = "right" }`,
		"keyed":   `{ "x" = { "a" = "x", "b" = "y" }, "y" = { "a" = "y", "b" = "-" } }`,
		"splat":   `[0, 1]`,
		"off":     `[0, "none", false]`,
		"has":     `[false, true]`,
		"exact":   `[0.3, [], { "a" = null }]`,
	}
	if diff := cmp.Diff(want, outputsOf(spec)); diff != "" {
		t.Error(diff)
	}
}

func TestCountRenamesNothingAsItGrows(t *testing.T) {
	for count, want := range map[string][]schema.JobName{"0": nil, `"1"`: {"web"}, "3": {"web", "web-1", "web-2"}} {
		contents := lines(tree{"a.hcl": `cluster {}|job "web" {|count = ` + count + `|command = ["x"]|port "p" { count = count.index + 1 }|}|output "names" { value = job.web }`})
		spec := mustLoad(t, contents, Options{})
		if diff := cmp.Diff(want, slices.Sorted(maps.Keys(spec.Jobs))); diff != "" {
			t.Errorf("count = %s: %s", count, diff)
		}
		for index, name := range want {
			if got := spec.Jobs[name].Ports["p"].Count; got != index+1 || !strings.Contains(outputsOf(spec)["names"], string(name)) {
				t.Errorf("%s has %d ports, and the names are %s", name, got, outputsOf(spec)["names"])
			}
		}
	}
}

func TestAGroupIsNeverTakenForAUser(t *testing.T) {
	spec := mustLoad(t, lines(tree{
		"m/a.hcl": `group "this" {|name = "nlp"|members = ["ann"]|}|output "group" { value = group.this }`,
		"a.hcl":   `module "m" { source = "./m" }|group "g" { for_each = toset(["a", "b"]) }|queue "q" {|submit = concat(values(group.g), [module.m.group])|admins = [group.nlp]|}`,
	}), Options{})
	if got := fmt.Sprint(spec.Queues["q"].Submit, spec.Queues["q"].Admins); got != "[group:a group:b group:nlp] [group:nlp]" {
		t.Error(got)
	}
}

// Each holds exactly one mistake. The module is in m, and the root calls it as the first text says.
var moduleMistakes = []struct{ root, module, want string }{
	{`module "m" {}`, ``, "needs source"},
	{`module "m" { source = "./absent" }|queue "q" { parent = module.m.x }`, ``, "no such directory"},
	{`module "m" { source = "./m/a.hcl" }`, ``, "this is a file"},
	{`module "m" { source = "m" }`, ``, `starts with "./"`},
	{`module "m" { source = "git::https://example.com/m.git" }`, ``, "Nothing is fetched"},
	{`module "m" { source = "${path.module}/m" }`, ``, "written out"},
	{`module "m" { source = "./tf" }`, ``, "holds Terraform's files, such as main.tf"},
	{`module "m" { source = "./" }`, ``, "Module calls itself"},
	{`module "m" { source = "./m" }`, `module "up" {|source = ".."|count = 0|}`, "m/a.hcl:2:10: module.m: Module calls itself"},
	{`module "m" {|source = "./m"|version = "1.0"|}`, ``, "its version is that of the commit"},
	{`module "m" {|source = "./m"|depends_on = [aws_vpc.x]|}`, ``, "An apply is atomic"},
	{`module "m" {|source = "./m"|providers = { aws = aws.west }|}`, ``, "has no providers"},
	{`module "m" {|source = "./m"|lifecycle {}|}`, ``, "has no lifecycle"},
	{`module "m" {|source = "./m"|limit {}|}`, `variable "limit" {}`, "write limit = {"},
	{`module "m" {|source = "./m"|gpu = 1|}`, `variable "gpus" {}`, `a.hcl:3:1: Unknown argument. The module has no variable "gpu". Did you mean "gpus"?`},
	{`module "m" { source = "./m" }|module "n" { source = "./m" }`, `variable "gpus" {}`, "module.m: Variable without a value. Set gpus in the module block, or give the variable a default. The same goes for module.n."},
	{`module "m" { source = "./m" }`, `variable "count" { default = 1 }`, "no call could set"},
	{`module "m" {|source = "./m"|for_each = { a = 1, b = "x" }|gpus = each.value|}`, `variable "gpus" { type = number }`, `a.hcl:4:8: module.m["b"]: Invalid value for var.gpus`},
	{`module "m" {|source = "./m"|v = null|}`, `variable "v" { nullable = false }`, "nullable = false"},
	{`module "m" {|source = "./m"|v = "x"|}`, `variable "v" {|validation {|condition = can(tonumber(var.v))|error_message = "Give a number."|}|}|queue "q" { weight = var.v }`, "a.hcl:3:5: Invalid value for var.v. Give a number."},
	{`locals { x = 1 }|module "m" { source = "./m" }`, `queue "q" { weight = local.x }`, "sees only what its own files declare"},
	{`module "m" {|source = "./m"|for_each = { a = 1 }|}`, `queue "q" { weight = each.value }`, "Misplaced each"},
	{`module "m" {|source = "./m"|count = 0|}`, `queue "q" { wieght = 1 }`, `Did you mean "weight"?`},
	{`module "m" {|source = "./m"|count = 0|}`, `output "o" { value = var.absent }`, "Unknown variable"},
	{`module "m" { source = "./m" }|queue "q" { parent = module.m.queu }`, `output "queue" { value = null }`, `no output named "queu". Did you mean "queue"?`},
	{`module "m" { source = "./m" }|queue "q" { parent = module.n.queue }`, ``, `no module named "n"`},
	{`module "m" {|source = "./m"|jobs = { web = { replcas = 2 } }|}`, `variable "jobs" { type = map(object({ replicas = optional(number, 1) })) }`, `no attribute "replcas" here. Did you mean "replicas"?`},
	{`module "m" {|source = "./m"|team = { jobs = [for n in [1] : { gpus = n }] }|}`, `variable "team" { type = object({ jobs = list(object({ gpu = optional(number) })) }) }`, `Did you mean "gpu"?`},
	{`module "m" {|source = "./m"|count = 1|}|queue "q" { parent = module.m.queue }`, `output "queue" { value = null }`, "as in module.m[KEY].queue"},
	{`module "m" {|source = "./m"|count = 1|}|queue "q" { parent = module.m[1].queue }`, `output "queue" { value = null }`, "Its count is 1"},
	{`module "m" { source = "./m" }|queue "q" { parent = queue.this }`, `queue "this" { name = "nlp" }`, "a label counts only within its own module"},
	{`module "m" {|source = "./m"|count = 1000|}`, `queue "this" {}`, `module.m[1]: Declared twice. queue.this is already declared by this block in module.m[0]. Names are the cluster's`},
	{`module "m" { source = "./m" }|queue "q" {}`, `queue "q" {}`, "queue.q is already declared on"},
	{`module "m" { source = "./m" }`, `cluster {}`, "cluster is already declared on"},
	{`module "m" { source = "./m" }|module "m" { source = "./m" }`, ``, "module.m is already declared"},
	{`module "m" {|source = "./m"|v = module.m.o|}`, `variable "v" {}|output "o" { value = var.v }`, "module.m.var.v -> module.m.output.o -> module.m.var.v"},
	{`module "m" {|source = "./m"|count = module.m[0].o|}`, `output "o" { value = 1 }`, "Cycle of references"},
	{`module "m" { source = "./m" }|queue "q" {|parent = queue.inner|weight = module.m.o|}`, `queue "inner" {`, "m/a.hcl:1:15: module.m: Unclosed"},
	{`module "m" {|source = "./m"|for_each = ["a"]|}|queue "q" { parent = queue.a }`, ``, "toset(LIST)"},
	{`module "m" { source = "./m" }`, `output "o" {|value = 1 / 0|precondition {|condition = false|error_message = "No."|}|}`, "module.m: Precondition failed. No."},
	{`module "m" {|source = "./m"|count = 1000|n = count.index|}`, `variable "n" {}|queue "q" {|name = "q${var.n}"|order = "lifo"|}`, "The same goes for module.m[1], module.m[10], module.m[100] and 996 more."},
	{`module "m" { source = "./m" }|moved {|from = queue.q|to = module.m.queue.this|}`, ``, "Nothing to move"},
	{`module "m" { source = "./m" }|moved {|from = module.old|to = module.m|}`, ``, "Nothing to move"},
}

func TestOneMistakeAboutModulesGivesOneDiagnostic(t *testing.T) {
	for _, each := range moduleMistakes {
		t.Run(each.want, func(t *testing.T) {
			_, err := Load(write(t, lines(tree{"a.hcl": each.root + "|cluster {}", "m/a.hcl": each.module, "tf/main.tf": ""})), Options{})
			if found := mustRefuse(t, err, each.want); len(found) != 1 || len(found[0].details) != 1 {
				t.Errorf("want one mistake, got:\n%v", err)
			}
		})
	}
}

func TestADiagnosticShowsTheCalls(t *testing.T) {
	t.Chdir(write(t, lines(tree{
		"prod/main.hcl":      `cluster {}|module "teams" { source = "../teams" }`,
		"teams/main.hcl":     `module "team" {|source = "./one"|for_each = toset(["a", "b"])|name = each.key|}`,
		"teams/one/main.hcl": `variable "name" {}|queue "this" {|  name = var.name|  weight = var.name|}`,
	})))
	_, err := Load("prod", Options{})
	const want = `Error: Wrong type of value

  on teams/one/main.hcl line 4:
  4 |   weight = var.name
    |            ^^^^^^^^
  in module.team["a"], called on teams/main.hcl line 1
  in module.teams, called on prod/main.hcl line 2

A number is needed, and "a" is not one.
The same goes for module.teams.module.team["b"].
`
	if diff := cmp.Diff(want, render(t, err, 80)); diff != "" {
		t.Error(diff)
	}
	diagnostics, _ := errors.AsType[*Diagnostics](err)
	if calls := diagnostics.List()[0].Calls; len(calls) != 2 || calls[0].Address != `module.teams.module.team["a"]` || calls[1].Range.Start.Line != 2 {
		t.Errorf("the calls are %+v", calls)
	}
}

func TestPathsAreTheSameInEveryCheckout(t *testing.T) {
	contents := lines(tree{
		".git/HEAD":            "",
		"teams.txt":            "shared",
		"envs/prod/own.txt":    "own",
		"envs/prod/main.hcl":   `cluster {}|module "m" { source = "../../modules/link" }|output "m" { value = module.m.o }|output "root" { value = path.module }`,
		"modules/m/run.sh":     "run",
		"modules/m/unread.txt": "",
		"modules/m/main.hcl":   `output "o" { value = [path.module, path.root, file("${path.module}/run.sh"), file("own.txt"), file("${path.module}/../../teams.txt")] }`,
	})
	want := map[schema.OutputName]string{"m": `["../../modules/m", ".", "run", "own", "shared"]`, "root": `"."`}
	for workdir, path := range map[string]string{".": "envs/prod", "envs/prod": ".", "modules/m": "../../envs/prod/main.hcl", "modules/link": "../../envs/prod", "envs": "../current", "..": ""} {
		top := write(t, contents)
		link(t, top, map[string]string{"modules/link": "m", "current": "envs/prod"})
		t.Chdir(filepath.Join(top, workdir))
		if path == "" {
			path = filepath.Join(top, "envs/prod")
		}
		configuration, err := Evaluate(path, Options{})
		if err != nil {
			t.Fatalf("%s from %s: %v", path, workdir, err)
		}
		if diff := cmp.Diff(want, outputsOf(configuration.Spec)); diff != "" || len(configuration.Files()) != 5 || len(configuration.Directories()) != 2 {
			t.Errorf("%s from %s read %v: %s", path, workdir, configuration.Files(), diff)
		}
	}
}

func link(t *testing.T, top string, targets map[string]string) {
	t.Helper()
	for name, target := range targets {
		if err := os.Symlink(target, filepath.Join(top, name)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNothingOutsideTheRepositoryIsRead(t *testing.T) {
	const secret = `token = "SECRET" oops`
	call := func(source string) string { return `module "m" { source = "` + source + `" }` }
	for name, each := range map[string]struct {
		root, module, path, varFile string
		links                       map[string]string
	}{
		"a source above":             {root: call("../../other")},
		"an absolute source":         {root: call("/etc")},
		"a hidden source":            {root: call("../.private")},
		"a source that links out":    {root: call("../out"), links: map[string]string{"out": "../other"}},
		"a source that links in":     {root: call("../in"), links: map[string]string{"in": ".private"}},
		"a module's file links out":  {root: call("../m"), links: map[string]string{"m/b.hcl": "../../other/a.hcl"}},
		"a module's file links in":   {root: call("../m"), links: map[string]string{"m/b.hcl": "../.private/a.hcl"}},
		"file() in a module":         {root: call("../m"), module: `locals { a = file("${path.module}/../../other/a.hcl") }`},
		"file() of .env in a module": {root: call("../m"), module: `locals { a = file("${path.module}/../.env") }`},
		"file() of .git":             {root: `locals { a = file("../.git/config") }`},
		"a root file links out":      {links: map[string]string{"prod/b.hcl": "../../other/a.hcl"}},
		"a root file links in":       {links: map[string]string{"prod/b.hcl": "../.private/a.hcl"}},
		"the directory links out":    {path: "out", links: map[string]string{"out": "../other"}},
		"the directory links in":     {path: "in", links: map[string]string{"in": ".private"}},
		"the one file links out":     {path: "a.hcl", links: map[string]string{"a.hcl": "../other/a.hcl"}},
		"a --var-file links in":      {root: `variable "TOKEN" {}`, varFile: "prod.vars.hcl", links: map[string]string{"prod.vars.hcl": ".env"}},
	} {
		for _, hasGit := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " ", hasGit), func(t *testing.T) {
				contents := tree{
					"other/a.hcl": secret, "other/.git/config": "", "repo/.private/a.hcl": secret, "repo/.env": `TOKEN="SECRET"`,
					"repo/prod/a.hcl": "cluster {}\n" + each.root, "repo/m/a.hcl": each.module,
				}
				if hasGit {
					contents["repo/.git/config"] = secret
				}
				outer := write(t, contents)
				top := filepath.Join(outer, "repo")
				link(t, top, each.links)
				t.Chdir(outer)
				var options Options
				if !hasGit {
					options.Repository = top
				}
				if each.varFile != "" {
					options.Variables = []Variable{{File: filepath.Join("repo", each.varFile)}}
				}
				path := "prod"
				if each.path != "" {
					path = each.path
				}
				_, err := Load(filepath.Join("repo", path), options)
				shown := render(t, err, 0)
				if strings.Contains(shown, "SECRET") || !strings.Contains(shown, "Cannot read") && !strings.Contains(shown, "Link not allowed") {
					t.Error(shown)
				}
			})
		}
	}
}

func TestWithoutARepositoryTheWorkingDirectoryIsTheTop(t *testing.T) {
	top := write(t, tree{"prod/a.hcl": `module "m" { source = "../m" }`, "m/a.hcl": `queue "q" {}`, "shared.hcl": `queue "r" {}`})
	link(t, top, map[string]string{"prod/b.hcl": "../shared.hcl"})
	for _, workdir := range []string{"/", filepath.Join(top, "prod")} {
		t.Chdir(workdir)
		_, err := Load(filepath.Join(top, "prod"), Options{})
		if found := mustRefuse(t, err, "run the command from a directory that holds both"); len(found) != 1 {
			t.Error(err)
		}
	}
	t.Chdir(top)
	if spec, err := Load("prod", Options{}); err != nil || len(spec.Queues) != 2 {
		t.Error(spec, err)
	}
}

func TestTheUsersOwnLinksAreFollowed(t *testing.T) {
	top := write(t, tree{
		"home/.git/HEAD": "", "home/.dotfiles/a.vars.hcl": `weight = 2`, "home/private.txt": "", "home/download/a.hcl": `locals { a = file("../private.txt") }`,
		"repo/.git/HEAD": "", "scratch/a.hcl": "variable \"weight\" {}\nqueue \"q\" { weight = var.weight }",
	})
	link(t, top, map[string]string{"home/scratch": "../scratch", "home/a.vars.hcl": ".dotfiles/a.vars.hcl", "repo/scratch": "../scratch"})
	t.Setenv("HOME", filepath.Join(top, "home"))
	options := Options{Variables: []Variable{{File: filepath.Join(top, "home/a.vars.hcl")}}}
	for workdir, path := range map[string]string{"home": "scratch", "home/scratch": ".", "repo/scratch": "."} {
		t.Chdir(filepath.Join(top, workdir))
		if _, err := Load(path, options); err != nil {
			t.Errorf("%s from %s: %v", path, workdir, err)
		}
	}
	t.Chdir(filepath.Join(top, "repo")) // From home, the configuration could read all of that.
	_, err := Load(filepath.Join(top, "home/download"), Options{})
	mustRefuse(t, err, `Cannot read "../private.txt"`)
}

func TestLimitsHoldAcrossModules(t *testing.T) {
	// levels makes the modules m0 to m<count>, each of which holds body with "@" for the next one's source.
	levels := func(count int, body string) tree {
		contents := tree{"a.hcl": `cluster {}|module "m" { source = "./m0" }`, fmt.Sprintf("m%d/a.hcl", count): ""}
		for level := range count {
			contents[fmt.Sprintf("m%d/a.hcl", level)] = strings.ReplaceAll(body, "@", fmt.Sprintf(`"../m%d"`, level+1))
		}
		return contents
	}
	const many = `module "m" {|source = "./m"|count = 1000|}`
	mustLoad(t, lines(levels(maxCallDepth-1, `module "m" { source = @ }`)), Options{})
	for want, contents := range map[string]tree{
		"Modules nested too deeply":     levels(maxCallDepth, `module "m" { source = @ }`),
		"Too many module calls":         levels(30, `module "a" { source = @ }|module "b" { source = @ }`),
		"calls modules at most":         {"a.hcl": `module "m" {|source = "./m"|count = 2000000000|}`, "m/a.hcl": ""},
		"Too many objects":              {"a.hcl": many, "m/a.hcl": `queue "q" { count = 100000 }`},
		"Configuration expands too far": {"a.hcl": many, "m/a.hcl": `locals { a = format("%999999s", "") }`},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := Load(write(t, lines(contents)), Options{})
			if found := mustRefuse(t, err, want); len(found) != 1 {
				t.Errorf("want one mistake, got:\n%.2000v", err)
			}
		})
	}
}

// The evaluator's budget ends a load whose cost grows with the square of the calls.
func TestManyCallsStayCheap(t *testing.T) {
	spec := mustLoad(t, lines(tree{
		"a.hcl": `locals { teams = { for n in range(3000) : "t${n}" => { gpus = n } } }
			module "team" {|source = "./team"|for_each = local.teams|name = each.key|all = local.teams|}
			module "top" { source = "./top" }`,
		"team/a.hcl": `variable "name" {}|variable "all" { type = map(object({ gpus = number })) }
			queue "this" {|name = "${queue.top}-${var.name}"|weight = var.all[var.name].gpus + 1|}`,
		"top/a.hcl": `queue "all" { for_each = toset(["top"]) }`,
	}), Options{})
	if got := spec.Queues["top-t7"].Weight; len(spec.Queues) != 3001 || got != 8 {
		t.Errorf("%d queues, and a weight of %v", len(spec.Queues), got)
	}
}

func TestSubmittingWithModulesAndCount(t *testing.T) {
	directory := write(t, lines(tree{
		"sweep.hcl":  `module "run" {|source = "./run"|count = 2|seed = count.index|}|job "report" {|count = 2|command = [module.run[count.index].job]|}`,
		"run/a.hcl":  `variable "seed" {}|job "this" {|name = "train-${var.seed}"|queue = queue.nlp|command = ["x"]|}|output "job" { value = job.this }`,
		"team/a.hcl": `queue "q" {}`,
	}))
	jobs, err := LoadJobs(filepath.Join(directory, "sweep.hcl"), Options{Workdir: "/w"})
	var got []string
	for _, job := range jobs {
		got = append(got, fmt.Sprintf("%s%s%s%s", job.Name, job.Spec.Command, job.Spec.Queue, job.Spec.Workdir))
	}
	if diff := cmp.Diff([]string{"report[train-0]/w", "report-1[train-1]/w", "train-0[x]nlp/w", "train-1[x]nlp/w"}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	const job = `job "j" {|command = ["x"]|`
	for source, want := range map[string]string{
		`module "m" { source = "./team" }`:                       "Use apply for this queue block",
		job + `}|output "o" { value = 1 }`:                       "Use apply for this output block",
		job + `}|check "c" {}`:                                   "Use apply for this check block",
		job + `count = 0|}`:                                      "No job to submit",
		job + `lifecycle { prevent_destroy = true }|}`:           "Not for a submitted job",
		`job "j" { command = ["x", sensitive("shown to all")] }`: "Pass the value in env",
	} {
		path := filepath.Join(directory, "bad.hcl")
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(source, "|", "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := LoadJobs(path, Options{})
		mustRefuse(t, err, want)
	}
}

func TestUnread(t *testing.T) {
	unread := []string{".old.hcl", "a.HCL", "a.hcl.bak", "a.hcl~", "m/old/a.hcl", "main.tf", "old/deep/job.hcl", "unused/a.hcl"}
	contents := tree{"a.hcl": `module "m" { source = "./m" }`, "m/a.hcl": `queue "q" {}`}
	for _, name := range slices.Concat(unread, []string{"prod.vars.hcl", ".#a.hcl", ".a.hcl.swp", ".git/a.hcl", "a.tftpl", "README.md", "1/2/3/4/5/a.hcl"}) {
		contents[name] = ""
	}
	contents["shared/linked.hcl"] = ""
	t.Chdir(write(t, contents))
	link(t, ".", map[string]string{"b.hcl": "shared/linked.hcl"})
	configuration, err := Evaluate(".", Options{})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(unread, configuration.Unread()); diff != "" {
		t.Error(diff)
	}
}
