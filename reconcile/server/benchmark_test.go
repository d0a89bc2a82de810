package server

import (
	"fmt"
	"slices"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// BenchmarkSubmitAndCancel shows how the cost of one change depends on the size of a busy cluster.
func BenchmarkSubmitAndCancel(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint(size, "_nodes_and_jobs"), func(b *testing.B) {
			check := func(err error) {
				if err != nil {
					b.Fatal(err)
				}
			}
			options := Options{EtcdDir: b.TempDir(), Listen: "127.0.0.1:0", AdminToken: adminToken}
			for index := range size {
				options.SimulatedNodes = append(options.SimulatedNodes, gpuNode(schema.NodeName(fmt.Sprint("n", index)), 8))
			}
			server, err := Start(b.Context(), options)
			check(err)
			defer func() { check(server.Close()) }()
			admin, err := client.New(client.Options{Server: server.URL(), Token: adminToken})
			check(err)
			one := []api.Submission{{Spec: schema.NewJobSpec()}}
			one[0].Spec.Command, one[0].Spec.Resources = []string{"work"}, schema.Amount{schema.GPU: 4 * schema.Whole}
			check(errorOf(admin.Submit(b.Context(), api.SubmitRequest{Jobs: slices.Repeat(one, size)})))
			for b.Loop() {
				jobs, err := admin.Submit(b.Context(), api.SubmitRequest{Jobs: one})
				check(err)
				check(errorOf(admin.Cancel(b.Context(), jobs[0].ID)))
			}
		})
	}
}
