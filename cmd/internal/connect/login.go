package connect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Login is the cluster that a user has chosen for the commands that name none.
type Login struct {
	Server string `json:"server"`
	// Token ends in the fingerprint of the CA to trust, where one is needed.
	Token api.Token `json:"token"`
}

// LoginFile returns where the user's login is kept.
func LoginFile() (string, error) {
	folder, err := os.UserConfigDir()
	return filepath.Join(folder, "clusterctl", "login.json"), err
}

// ReadLogin returns the zero Login if there is none. An account with no home, or one that it may not enter, has none.
func ReadLogin() (login Login, _ error) {
	path, err := LoginFile()
	if err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		return Login{}, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return Login{}, fmt.Errorf("cannot read your login: %w", err)
	}
	// The decoder's own error could quote the token.
	if json.Unmarshal(bytes.TrimPrefix(content, []byte("\uFEFF")), &login) != nil || login.Server == "" || login.Token == "" {
		return Login{}, fmt.Errorf("%s does not hold a server and a token: run `clusterctl login URL` again, or `clusterctl logout`", path)
	}
	return login, nil
}

// Save replaces the user's login, whole or not at all. Only the user can ever read the file.
func (l Login) Save() (path string, err error) {
	if path, err = LoginFile(); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "login-") // Its mode is 0600.
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err := errors.Join(json.NewEncoder(file).Encode(l), file.Sync(), file.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(file.Name(), path)
}

// RemoveLogin reports whether there was one.
func RemoveLogin() (existed bool, _ error) {
	path, err := LoginFile()
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// IgnoreLogin is for a command that runs unattended, or works on a data directory. Who happens to
// have logged in under its account must not change where it goes.
func (t *Target) IgnoreLogin() { t.ignoresLogin = true }

// login returns the user's, unless the command ignores it.
func (t *Target) login() (Login, error) {
	if t.ignoresLogin {
		return Login{}, nil
	}
	return ReadLogin()
}

// chosenLogin returns the login if nothing else says which cluster is meant: no flag, no variable,
// and no data directory in the current folder. That is decided once, so a command keeps to one cluster.
func (t *Target) chosenLogin() (Login, error) {
	t.choice.once.Do(func() {
		if t.namedServer() != "" || t.namedDir() != "" {
			return
		}
		dir, err := t.Dir()
		isLocal := false
		if err == nil {
			isLocal, err = dir.Exists()
		}
		login, loginErr := t.login()
		switch {
		case isLocal:
			t.choice.passedOver = login.Server
		case login.Server != "" || loginErr != nil:
			t.choice.login, t.choice.err = login, cmp.Or(err, loginErr)
		}
	})
	return t.choice.login, t.choice.err
}

// UsesLogin reports whether only the user's login says which cluster is meant.
func (t *Target) UsesLogin() bool {
	login, _ := t.chosenLogin()
	return login.Server != ""
}

// noteUnusedLogin tells a user once that the current folder's cluster wins over their login.
func (t *Target) noteUnusedLogin(streams *console.Console) {
	if !t.UsesLogin() && t.choice.passedOver != "" {
		streams.Notef("This uses the cluster in .clusterctl, and not your login. For that, pass --server %s.", t.choice.passedOver)
		t.choice.passedOver = ""
	}
}
