package config

import "github.com/clusterctl/clusterctl/schema"

// readService reads how a service is replaced, and when its tasks serve.
func readService(b *body, job *schema.JobSpec) {
	b.nested(nestedBlock{name: "rollout", read: func(b *body, _ string) {
		counts, rollout := b.claim(""), schema.DefaultRollout
		argument(b, "description", &rollout.Description, asText)
		argument(b, "max_unavailable", &rollout.MaxUnavailable, asPositive)
		argument(b, "timeout", &rollout.Timeout, asTimeLimit)
		if counts {
			job.Rollout = rollout
		}
	}})
	b.nested(nestedBlock{name: "ready", read: func(b *body, _ string) {
		counts, ready := b.claim(""), schema.Ready{}
		argument(b, "description", &ready.Description, asText)
		argument(b, "port", &ready.Port, asName)
		argument(b, "path", &ready.Path, asText)
		argument(b, "command", &ready.Command, listOf(asText[string]))
		if counts {
			job.Ready = &ready
		}
	}})
}

func (d *draft) service(job *schema.JobSpec) {
	d.blockUnlessEmpty("rollout", func(d *draft) {
		d.description(job.Rollout.Description)
		set(d, "max_unavailable", job.Rollout.MaxUnavailable, 0, ofWhole)
		set(d, "timeout", job.Rollout.Timeout, 0, ofStringer)
	})
	if ready := job.Ready; ready != nil {
		d.block("ready", func(d *draft) {
			d.description(ready.Description)
			set(d, "port", ready.Port, "", ofText)
			set(d, "path", ready.Path, "", ofText)
			setList(d, "command", ready.Command, ofText)
		})
	}
}
