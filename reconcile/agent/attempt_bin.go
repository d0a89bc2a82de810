//go:build linux

package agent

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// binLink is in an attempt's directory, and names its folder of schema.BinVariable.
const binLink = "bin"

// addBin lets a task find this program wherever the node has it, and its token in a file.
func (a *agent) addBin(attempt *attempt, assignment *protocol.Assignment, user account.Account) error {
	if !assignment.GetsBin {
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	folder := filepath.Join(a.WorkDir, fmt.Sprintf(".clusterctl-%s-%s.bin", attempt.id, rand.Text()))
	// The link comes first, so that no crash leaves a folder that nothing names.
	if err := os.Symlink(folder, filepath.Join(attempt.dir, binLink)); err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	for _, name := range append([]string{"clusterctl"}, a.Aliases...) {
		err = cmp.Or(err, os.Symlink(program, filepath.Join(folder, name)))
	}
	tokenFile := filepath.Join(folder, ".token")
	err = cmp.Or(err, os.WriteFile(tokenFile, []byte(assignment.Defaults[api.TokenVariable]), 0o600))
	if err == nil && os.Geteuid() == 0 { // The folder goes last, since its owner can swap what is in it.
		err = cmp.Or(os.Lchown(tokenFile, user.UID, user.GID), os.Lchown(folder, user.UID, user.GID))
	}
	assignment.Variables[schema.BinVariable], assignment.Defaults[api.TokenFileVariable] = folder, tokenFile
	return err
}

func (t *attempt) removeBin() {
	link := filepath.Join(t.dir, binLink)
	if folder, err := os.Readlink(link); err == nil {
		_ = os.RemoveAll(folder)
		_ = os.Remove(link)
	}
}
