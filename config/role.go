package config

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/schema"
)

const roleBlock = "role"

// readLayout reads what says how a job's tasks differ and where they go: its roles, or its nodes.
func readLayout(b *body, job *schema.JobSpec) {
	argument(b, "nodes", &job.Nodes, asPositive)
	argument(b, "launcher", &job.Launcher, asBool)
	b.nested(nestedBlock{name: roleBlock, labelled: true, read: func(b *body, name string) {
		counts, role := b.claim(name), schema.Role{Replicas: 1}
		b.isRole = true
		argument(b, "description", &role.Description, asText)
		argument(b, "command", &role.Command, listOf(asText[string]))
		argument(b, "image", &role.Image, asText)
		argument(b, "env", &role.Env, asTexts)
		argument(b, "replicas", &role.Replicas, asWhole)
		argument(b, "resources", &role.Resources, asAmount)
		argument(b, "leader", &role.Leader, asBool)
		role.Ports, role.Constraints = readPorts(b), repeated(b, "constraint", readPlacement)
		if !counts {
			return
		}
		if job.Roles == nil {
			job.Roles = map[schema.RoleName]schema.Role{}
		}
		job.Roles[schema.RoleName(name)] = role
	}})
	if !b.dry {
		refuseOverridden(b, job)
	}
}

// refuseOverridden reports the arguments that are written with their default value, and that the
// layout would override. Validation cannot tell them from ones that are left out.
func refuseOverridden(b *body, job *schema.JobSpec) {
	written := b.block.Body.Attributes
	if replicas := written["replicas"]; replicas != nil && job.Replicas == 1 && job.TaskCount() > 1 && b.hasValue(replicas) {
		b.accepts(b.pathTo("replicas"), eval.Fail(replicas.Expr.Range(), "Replicas do not match",
			"By its nodes or roles the job has %d tasks, and replicas is 1. Leave replicas out.", job.TaskCount()))
	}
	if launcher := written["launcher"]; launcher != nil && !job.Launcher && job.StartsRanks() && b.hasValue(launcher) {
		b.accepts(b.pathTo("launcher"), eval.Fail(launcher.Expr.Range(), "Argument without effect", "%s.", schema.AlwaysLauncher))
	}
}

// hasValue reports whether an argument that has been read is neither null nor a mistake.
func (b *body) hasValue(attribute *hclsyntax.Attribute) bool {
	value, failure := b.evaluator.Evaluate(attribute.Expr, b.scope)
	return failure == nil && !value.IsNull() && !b.object.hasFailed(b.pathTo(attribute.Name))
}

func (d *draft) roles(roles map[schema.RoleName]schema.Role) {
	address := d.address
	labelled(d, roleBlock, roles, func(d *draft, role schema.Role) {
		d.description(role.Description)
		d.address = address // A job's mark on its command covers those of its roles.
		d.command(role.Command)
		set(d, "image", role.Image, "", ofText)
		setTexts(d, "env", role.Env)
		set(d, "replicas", role.Replicas, 1, ofWhole)
		d.amount("resources", role.Resources)
		set(d, "leader", role.Leader, false, ofBool)
		d.ports(role.Ports)
		unlabelled(d, "constraint", role.Constraints, (*draft).placement)
	})
}

// ownPath returns an argument's path within its job or, for one in a role, within that role. It
// goes by the block, since a label that validation will refuse may hold dots.
func (b *body) ownPath(path string) string {
	if b.isRole {
		return path[len(b.path)+1:]
	}
	return path
}

// roleEnvs follows the env of each role in a job's body, also through a dynamic block's for_each.
func (t tracer) roleEnvs(defined *definition, job *hclsyntax.Body) {
	for _, block := range job.Blocks {
		if name, _ := blockName(block); name != roleBlock {
			continue
		}
		t.attribute(defined, job, block.Body.Attributes[envPath])
		for _, content := range block.Body.Blocks {
			if env := content.Body.Attributes[envPath]; env != nil {
				t.attribute(defined, job, env)
				t.attribute(defined, job, block.Body.Attributes["for_each"])
			}
		}
	}
}
