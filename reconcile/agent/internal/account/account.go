// Package account decides whom a task runs as.
package account

import (
	"cmp"
	"errors"
	"fmt"
	"os/user"
	"strconv"

	"github.com/clusterctl/clusterctl/schema"
)

// firstOrdinaryUID is the lowest id that is not a system account's.
const firstOrdinaryUID = 1000

// Account is a user of this machine.
type Account struct {
	Name schema.UserName `json:"name"`
	Home string          `json:"home"`
	UID  int             `json:"uid"`
	// GID and Groups matter only to a root agent. Any other passes on its own.
	GID    int   `json:"gid"`
	Groups []int `json:"groups"`
}

// Policy is an agent's rules. Its fields but AgentUID are those of agent.Options.
type Policy struct {
	AgentUID     int
	DefaultUser  schema.UserName
	AllowRoot    bool
	BesideServer bool
}

// Resolve returns the account for a job's user, which is empty for the default user, or says
// why the job may not run here. It takes as long as the machine's directory service does.
func (p Policy) Resolve(name schema.UserName, byAdmin bool) (Account, error) {
	defaultUser := cmp.Or(p.DefaultUser, "nobody")
	account, err := p.find(cmp.Or(name, defaultUser))
	isOwn := account.UID == p.AgentUID
	switch {
	case err != nil:
		return Account{}, err
	case isOwn && p.BesideServer && !byAdmin:
		return Account{}, fmt.Errorf("the task would run as %s, the server's own account, which only an admin's jobs may: "+
			"run it as another user, on a node whose agent is root or runs apart from the server", account.Name)
	case isOwn && p.BesideServer, p.AgentUID != 0, p.AllowRoot:
		return account, nil
	case account.UID == 0, account.UID < firstOrdinaryUID && account.Name != defaultUser:
		return Account{}, fmt.Errorf("%s is a system account (uid %d): give the job another user, or start the agent with --allow-root",
			account.Name, account.UID)
	}
	return account, nil
}

func (p Policy) find(name schema.UserName) (Account, error) {
	if p.AgentUID == 0 {
		return lookUp(name)
	}
	number := strconv.Itoa(p.AgentUID)
	// In a container, the agent's id often has no name.
	own := Account{Name: schema.UserName(number), Home: "/", UID: p.AgentUID}
	if entry, err := user.LookupId(number); err == nil {
		own.Name, own.Home = schema.UserName(entry.Username), entry.HomeDir
	}
	return own, nil
}

func lookUp(name schema.UserName) (Account, error) {
	entry, err := user.Lookup(string(name))
	if errors.Is(err, user.UnknownUserError(name)) {
		return Account{}, fmt.Errorf("this node has no user %q: create the account there, or name another user", name)
	}
	if err != nil {
		return Account{}, fmt.Errorf("looking up the user %q: %w", name, err)
	}
	groups, err := entry.GroupIds()
	if err != nil {
		return Account{}, fmt.Errorf("looking up the groups of %q: %w", name, err)
	}
	var ids []int
	for _, text := range append([]string{entry.Uid, entry.Gid}, groups...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return Account{}, fmt.Errorf("reading the ids of %q: %w", name, err)
		}
		ids = append(ids, id)
	}
	return Account{Name: schema.UserName(entry.Username), Home: entry.HomeDir, UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}
