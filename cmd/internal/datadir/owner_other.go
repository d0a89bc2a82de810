//go:build !unix

package datadir

import (
	"os/user"
	"path/filepath"

	"github.com/clusterctl/clusterctl/schema"
)

// owner returns the caller's name without its domain.
func (Dir) owner() (schema.UserName, error) {
	account, err := user.Current()
	if err != nil {
		return "", err
	}
	return schema.UserName(filepath.Base(account.Username)), nil
}

func (Dir) giveToOwner(string) error { return nil }
