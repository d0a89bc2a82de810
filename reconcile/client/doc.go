// Package client is clusterctl's API as Go calls. docs/client.md walks through a whole program.
//
//	cluster, err := client.New(client.Options{Server: "https://head-1:7640", Token: token})
//	...
//	spec := schema.NewJobSpec()
//	spec.Command = []string{"nvidia-smi"}
//	spec.Resources = schema.Amount{schema.GPU: schema.Whole}
//	jobs, err := cluster.Submit(ctx, api.SubmitRequest{Jobs: []api.Submission{{Spec: spec}}})
//	...
//	job, err := cluster.Wait(ctx, jobs[0].ID)
//
// To change the configuration, load it with package config, and call [Client.Plan] and then
// [Client.Apply] with the plan's basis.
//
// # Errors
//
// A refusal by the server is an [*api.Error], whose Code is stable. Each method tries again for
// as long as a failover may take, and a change takes effect once however often it is sent.
// [IsTemporary] tells the errors after which a later call may succeed.
package client
