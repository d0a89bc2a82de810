//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var blockReference = regexp.MustCompile(`\b(queue|node_pool|node)\.[\w-]+`)

// tofuInput is a block's arguments as one value. References become texts, so OpenTofu has none to follow.
func (r repeatedBlock) tofuInput() string {
	if r == smallBlocks[0] {
		return `"text"`
	}
	return "{\n" + blockReference.ReplaceAllString(r.body, `"$0"`) + "  }"
}

// emptyTofuPlan measures OpenTofu once, with a terraform_data block for each of ours. That type is
// built in, so no provider is fetched or started.
func emptyTofuPlan(b *testing.B, program string, blocks team, teams int) cost {
	folder := b.TempDir()
	tofu := func(arguments ...string) *exec.Cmd {
		command := exec.Command(program, append(arguments, "-no-color", "-input=false")...)
		command.Dir, command.Env = folder, []string{"HOME=" + folder}
		return command
	}
	declare := func(count func(kind string) int) {
		var text []byte
		for _, block := range blocks {
			for index := range count(block.kind) {
				text = fmt.Appendf(text, "resource \"terraform_data\" \"%s-%d\" {\n  input = %s\n}\n\n", block.kind, index, block.tofuInput())
			}
		}
		check(b, os.WriteFile(filepath.Join(folder, "main.tf"), text, 0o600))
	}
	declare(func(string) int { return 1 })
	must(output(tofu("apply", "-auto-approve")))(b)
	all := func(kind string) int { return teams * blocks.count(kind) }
	declare(all)
	repeatResources(b, filepath.Join(folder, "terraform.tfstate"), all)
	return commandCost(b, tofu("plan", "-detailed-exitcode"), noChanges)
}

// repeatResources makes the state of one block of each kind into that of many, which spares a long apply.
func repeatResources(b *testing.B, path string, count func(kind string) int) {
	type object = map[string]json.RawMessage
	var state object
	var applied, repeated []object
	check(b, json.Unmarshal(must(os.ReadFile(path))(b), &state))
	check(b, json.Unmarshal(state["resources"], &applied))
	for _, first := range applied {
		kind := strings.TrimSuffix(strings.Trim(string(first["name"]), `"`), "-0")
		for index := range count(kind) {
			resource := maps.Clone(first)
			resource["name"] = fmt.Appendf(nil, `"%s-%d"`, kind, index)
			repeated = append(repeated, resource)
		}
	}
	state["resources"] = must(json.Marshal(repeated))(b)
	check(b, os.WriteFile(path, must(json.Marshal(state))(b), 0o600))
}
