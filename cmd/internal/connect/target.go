// Package connect finds the cluster that a command is for: a named server, the server of the
// local data directory, that directory's own store, or the user's login.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clusterctl/clusterctl/cmd/internal/datadir"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

const maxTokenBytes = 8 << 10

// Target is what the flags and the environment say about which cluster is meant.
type Target struct {
	// Open is for a data directory on which no server runs.
	Open Opener

	server, tokenFile, dataDir   string
	toldOfNoServer, ignoresLogin bool
	// choice is what chosenLogin has found. passedOver is the server of a login that a local cluster wins over.
	choice struct {
		once       sync.Once
		login      Login
		err        error
		passedOver string
	}
}

// Register adds the flags that name a cluster.
func (t *Target) Register(flags *pflag.FlagSet) {
	flags.Func("server", "the server's `URL`, or several with commas between them [$CLUSTERCTL_SERVER, else the data directory's cluster, else your login]", notEmpty(&t.server))
	flags.Func("token-file", "`FILE` that holds the token [$CLUSTERCTL_TOKEN]", notEmpty(&t.tokenFile))
	flags.Func("data-dir", "the local data `DIRECTORY` [$CLUSTERCTL_DATA_DIR, else .clusterctl]", notEmpty(&t.dataDir))
}

// notEmpty keeps `--server "$UNSET"` from meaning another cluster.
func notEmpty(target *string) func(string) error {
	return func(value string) error {
		if *target = value; value == "" {
			return errors.New("it is empty")
		}
		return nil
	}
}

// Server returns the URL of the server that was named or logged in to, or "" for the local data directory.
func (t *Target) Server() string {
	login, _ := t.chosenLogin() // Its error stops the use of the data directory.
	return cmp.Or(t.namedServer(), login.Server)
}

func (t *Target) namedServer() string {
	if t.leavesTask() {
		return ""
	}
	return strings.TrimSpace(cmp.Or(t.server, os.Getenv(api.ServerVariable)))
}

func (t *Target) namedDir() string { return cmp.Or(t.dataDir, os.Getenv("CLUSTERCTL_DATA_DIR")) }

// leavesTask reports whether a command in a task names a data directory. That is its user's own
// word, so it wins over the two variables that every task is given.
func (t *Target) leavesTask() bool {
	if t.server != "" || t.namedDir() == "" {
		return false
	}
	token, _ := environmentToken() // Its error comes when it is used.
	return token.IsTasks()
}

// Dir returns the local data directory.
func (t *Target) Dir() (datadir.Dir, error) { return datadir.At(cmp.Or(t.namedDir(), ".clusterctl")) }

// serverToken returns the token for a server. That of a login goes to no other than its own.
func (t *Target) serverToken() (api.Token, error) {
	token, err := t.GivenToken()
	if token != "" || err != nil {
		return token, err
	}
	login, err := t.login()
	if strings.TrimRight(t.Server(), "/") != strings.TrimRight(login.Server, "/") {
		return "", err
	}
	return login.Token, err
}

// GivenToken returns the token of --token-file or the environment, or "" if there is none.
func (t *Target) GivenToken() (api.Token, error) {
	switch {
	case t.tokenFile != "":
		return readTokenFile("--token-file", t.tokenFile)
	case t.leavesTask():
		return "", nil
	default:
		return environmentToken()
	}
}

func environmentToken() (api.Token, error) {
	token, path := strings.TrimSpace(os.Getenv(api.TokenVariable)), os.Getenv(api.TokenFileVariable)
	if token != "" || path == "" {
		return api.Token(token), nil
	}
	return readTokenFile(api.TokenFileVariable, path)
}

// readTokenFile reads the file that a flag or a variable, its source, has named.
func readTokenFile(source, path string) (api.Token, error) {
	file, err := os.Open(path)
	if err != nil && strings.HasPrefix(path, api.TokenPrefix) { // The error would repeat the secret.
		return "", fmt.Errorf("%s takes the name of a file, and there is none of this name: a token itself goes in CLUSTERCTL_TOKEN", source)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", source, err)
	}
	defer func() { _ = file.Close() }()
	token, err := ReadToken(file, path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", source, err)
	}
	return token, nil
}

// ReadToken returns the one word that a source holds.
func ReadToken(source io.Reader, name string) (api.Token, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxTokenBytes+1))
	if err != nil {
		return "", err
	}
	words := strings.Fields(string(content))
	if len(words) != 1 || len(content) > maxTokenBytes {
		return "", fmt.Errorf("%s must hold one token and nothing else", name)
	}
	return api.Token(words[0]), nil
}
