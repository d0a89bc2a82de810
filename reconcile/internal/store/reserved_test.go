package store

import (
	"fmt"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func TestReservedRoomGrowsShrinksAndGoes(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		store := open(t, options)
		term, want := lead(t, store)
		want.Jobs = []schema.Job{newJob(1, 2)}
		job := &want.Jobs[0]
		const page = reservedPerPage
		for step, size := range []int{1, page, page + 1, 200 * page, 2*page + 1, 2 * page, 3, 0, 2 * page, 0} {
			before := len(job.Reserved)
			job.Reservation, job.Reserved = "", nil
			for index := range size {
				node := schema.NodeName(fmt.Sprintf("n%d-%d", step, index))
				job.Reservation, job.Reserved = schema.Claim, append(job.Reserved, schema.Allocation{Node: node, Resources: schema.Amount{schema.CPU: 500}})
			}
			var batch Batch
			batch.putWhole(*job)
			batch.PutReserved(job, before)
			commit(t, term, &batch)
			expectState(t, must(store.Load(t.Context()))(t), want)
			if pages := countKeys(t, store, reservedPrefix); pages != int64((size+page-1)/page) {
				t.Fatalf("%d allocations, after %d, take %d pages", size, before, pages)
			}
		}
	})
}
