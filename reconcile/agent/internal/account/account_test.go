//go:build linux

package account

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

// The accounts root, daemon and nobody are on every Linux system.
func TestWhoATaskRunsAs(t *testing.T) {
	const unnamed = 54321
	for _, c := range []struct {
		policy  Policy
		user    schema.UserName
		byAdmin bool
		want    string
	}{
		{Policy{}, "", false, "runs as nobody"},
		{Policy{}, "nobody", false, "runs as nobody"},
		{Policy{}, "no-such-user", true, `no user "no-such-user"`},
		{Policy{}, "root", true, "--allow-root"},
		{Policy{}, "daemon", true, "--allow-root"},
		{Policy{AllowRoot: true}, "root", false, "runs as root"},
		{Policy{AllowRoot: true}, "daemon", false, "runs as daemon"},
		{Policy{DefaultUser: "daemon"}, "", false, "runs as daemon"},
		{Policy{DefaultUser: "root"}, "", true, "--allow-root"},
		{Policy{BesideServer: true}, "root", true, "runs as root"},
		{Policy{BesideServer: true}, "daemon", true, "--allow-root"},
		{Policy{BesideServer: true}, "", false, "runs as nobody"},
		{Policy{BesideServer: true, AllowRoot: true}, "root", false, "only an admin's jobs"},
		{Policy{BesideServer: true, AllowRoot: true, DefaultUser: "root"}, "", false, "only an admin's jobs"},
		{Policy{AgentUID: unnamed}, "root", false, "runs as 54321"},
		{Policy{AgentUID: unnamed, BesideServer: true}, "nobody", true, "runs as 54321"},
		{Policy{AgentUID: unnamed, BesideServer: true}, "nobody", false, "only an admin's jobs"},
	} {
		account, err := c.policy.Resolve(c.user, c.byAdmin)
		got := fmt.Sprint(err)
		if err == nil {
			got = "runs as " + string(account.Name)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestGroupsAreThoseThatTheSystemLists(t *testing.T) {
	account, err := Policy{}.Resolve("nobody", false)
	if err != nil {
		t.Fatal(err)
	}
	listed, err := exec.CommandContext(t.Context(), "id", "-G", "nobody").Output()
	if err != nil {
		t.Fatal(err)
	}
	var want []int
	for text := range strings.FieldsSeq(string(listed)) {
		id, _ := strconv.Atoi(text)
		want = append(want, id)
	}
	if account.GID != want[0] || !slices.Equal(slices.Sorted(slices.Values(account.Groups)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %+v, want the groups %v", account, want)
	}
}
