package render

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

func TestHistoryKeepsEachVersionToOneRow(t *testing.T) {
	commit := api.GitCommit(strings.Repeat("0123456789", 4))
	got := History([]api.Applied{
		{Version: 3, AppliedBy: "ann", Commit: commit + "+dirty", Message: "Clear\x1b[2J\r\n\nWhy.", Added: 1, Changed: 2, Destroyed: 3},
		{Version: 2, AppliedBy: "bob", Commit: commit, Message: "Grow\n", Changed: 1},
		{Version: 1, AppliedBy: "ann", Added: 4},
	})
	want := `VERSION  APPLIED  BY   CHANGES   COMMIT              MESSAGE
3        -        ann  +1 ~2 -3  012345678901+dirty  Clear\x1b[2J ...
2        -        bob  +0 ~1 -0  012345678901        Grow
1        -        ann  +4 ~0 -0  -
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
