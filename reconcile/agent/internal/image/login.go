//go:build linux

package image

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
)

const (
	maxLoginBytes = 1 << 20
	systemPath    = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// loginFile is Docker's config.json, or the auth.json of podman and skopeo.
type loginFile struct {
	Auths map[string]authn.AuthConfig `json:"auths"`
	// Helpers and Store name programs that are asked in place of Auths: for one registry, and for all.
	Helpers map[string]string `json:"credHelpers"`
	Store   string            `json:"credsStore"`
}

// findLogin returns the user's credentials for a repository, or else the node's, and says whose they are.
func findLogin(ctx context.Context, repository name.Repository, user container.User, nodeFile string) (_ authn.Authenticator, whose string, _ error) {
	root := container.User{Name: "root", Home: "/root"}
	for _, place := range []struct {
		whose, file string
		reader      container.User
	}{
		{user.Name + "'s", path.Join(user.Home, ".docker/config.json"), user},
		{user.Name + "'s", fmt.Sprintf("/run/user/%d/containers/auth.json", user.UID), user},
		{user.Name + "'s", path.Join(user.Home, ".config/containers/auth.json"), user},
		{"the node's", nodeFile, root},
	} {
		login, err := readLogin(ctx, place.file, place.reader, repository)
		if err != nil {
			return nil, "", fmt.Errorf("cannot read %s credentials from %s: %w", place.whose, place.file, err)
		}
		if login != (authn.AuthConfig{}) {
			return authn.FromConfig(login), place.whose, nil
		}
	}
	return authn.Anonymous, "", nil
}

// readLogin returns the zero value if the file has nothing for the repository.
func readLogin(ctx context.Context, file string, reader container.User, repository name.Repository) (none authn.AuthConfig, _ error) {
	opened, err := openAs(reader, file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	defer func() { _ = opened.Close() }()
	var logins loginFile
	text := transform.NewReader(io.LimitReader(opened, maxLoginBytes), unicode.BOMOverride(transform.Nop))
	if err := json.NewDecoder(text).Decode(&logins); err != nil && !errors.Is(err, io.EOF) {
		return none, errors.New("it is not the JSON that `docker login` writes") // The cause could quote a password.
	}
	registry := repository.RegistryStr()
	server := registry
	if registry == name.DefaultRegistry {
		server = authn.DefaultAuthKey
	}
	if helper := logins.Helpers[server]; helper != "" {
		return askHelper(ctx, helper, server, reader)
	}
	// The entry for the longest part of the repository's name counts.
	login, longest, isListed := none, 0, false
	for key, entry := range logins.Auths {
		scope := scopeOf(key)
		if strings.HasPrefix(repository.Name()+"/", scope+"/") && len(scope) > longest {
			login, longest, isListed = entry, len(scope), true
		}
	}
	// A login through a store leaves an empty entry, so a store that the node lacks does not fail public images.
	if isListed && logins.Store != "" && login.Password == "" && login.IdentityToken == "" {
		return askHelper(ctx, logins.Store, server, reader)
	}
	if login.Username == "" && login.IdentityToken == "" && login.RegistryToken == "" {
		return none, nil
	}
	return login, nil
}

// scopeOf returns the registry, or the part of one, that a key of Auths stands for.
func scopeOf(key string) string {
	if _, address, isURL := strings.Cut(key, "://"); isURL {
		key, _, _ = strings.Cut(address, "/")
	}
	if rest, isHub := strings.CutPrefix(key+"/", "docker.io/"); isHub {
		return strings.TrimSuffix(name.DefaultRegistry+"/"+rest, "/")
	}
	return key
}

// askHelper runs one of Docker's credential helpers as the user.
func askHelper(ctx context.Context, helper, server string, user container.User) (none authn.AuthConfig, _ error) {
	program := "docker-credential-" + path.Base(helper)
	// It is env that searches, so that the search too has only the user's rights.
	command := exec.CommandContext(ctx, "/usr/bin/env", program, "get")
	command.Dir, command.Stdin, command.WaitDelay = "/", strings.NewReader(server), time.Second
	command.Env = []string{"HOME=" + user.Home, "USER=" + user.Name, "PATH=" + systemPath}
	identity := syscall.Credential{Uid: uint32(user.UID), Gid: uint32(user.GID)}
	for _, group := range user.Groups {
		identity.Groups = append(identity.Groups, uint32(group))
	}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &identity, Setsid: true}
	output, err := command.StdoutPipe()
	if err = cmp.Or(err, command.Start()); err != nil {
		return none, err
	}
	defer context.AfterFunc(ctx, func() { _ = output.Close() })()
	said, _ := io.ReadAll(io.LimitReader(output, maxLoginBytes))
	// It runs outside any task's limits, so only the system's folders are searched for it, and nothing that it has started may stay.
	// Until it is reaped, its id names its group.
	_ = unix.Waitid(unix.P_PID, command.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
	err = command.Wait()
	var answer struct{ Username, Secret string }
	switch {
	case err != nil && strings.Contains(string(said), "credentials not found"):
		return none, nil
	case err != nil:
		return none, fmt.Errorf("%.80s is missing or has failed: %w", program, err)
	case json.Unmarshal(said, &answer) != nil:
		return none, fmt.Errorf("%.80s has not answered with JSON", program)
	case answer.Username == "<token>":
		return authn.AuthConfig{IdentityToken: answer.Secret}, nil
	}
	return authn.AuthConfig{Username: answer.Username, Password: answer.Secret}, nil
}
