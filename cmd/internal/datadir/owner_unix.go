//go:build unix

package datadir

import (
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/clusterctl/clusterctl/schema"
)

func (d Dir) ownerID() (int, error) {
	var status syscall.Stat_t
	err := syscall.Stat(string(d), &status)
	return int(status.Uid), err
}

// owner returns the owner's name, or the number of an account that has none.
func (d Dir) owner() (schema.UserName, error) {
	id, err := d.ownerID()
	if err != nil {
		return "", err
	}
	name := strconv.Itoa(id)
	if account, err := user.LookupId(name); err == nil {
		name = account.Username
	}
	return schema.UserName(name), nil
}

func (d Dir) giveToOwner(name string) error {
	id, err := d.ownerID()
	if err != nil || id == os.Geteuid() {
		return err
	}
	return os.Lchown(d.path(name), id, -1)
}
