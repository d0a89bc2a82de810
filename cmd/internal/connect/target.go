// Package connect finds the cluster that a command is for: a named server, the server of the
// local data directory, or that directory's own store.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clusterctl/clusterctl/cmd/internal/datadir"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

const maxTokenBytes = 8 << 10

// Target is what the flags and the environment say about which cluster is meant.
type Target struct {
	server, tokenFile, dataDir string
	toldOfNoServer             bool
}

// Register adds the flags that name a cluster.
func (t *Target) Register(flags *pflag.FlagSet) {
	flags.Func("server", "the server's `URL`, or several with commas between them [$CLUSTERCTL_SERVER, else the data directory's cluster]", notEmpty(&t.server))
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

// Server returns the URL of the server that was named, or "" for the local data directory.
func (t *Target) Server() string {
	return strings.TrimSpace(cmp.Or(t.server, os.Getenv("CLUSTERCTL_SERVER")))
}

// Dir returns the local data directory.
func (t *Target) Dir() (datadir.Dir, error) {
	return datadir.At(cmp.Or(t.dataDir, os.Getenv("CLUSTERCTL_DATA_DIR"), ".clusterctl"))
}

// token returns the token that was given, or "" if none was.
func (t *Target) token() (api.Token, error) {
	if t.tokenFile == "" {
		return api.Token(strings.TrimSpace(os.Getenv("CLUSTERCTL_TOKEN"))), nil
	}
	file, err := os.Open(t.tokenFile)
	if err != nil && strings.HasPrefix(t.tokenFile, api.TokenPrefix) { // The error would repeat the secret.
		return "", errors.New("--token-file takes the name of a file, and there is none of this name: a token itself goes in CLUSTERCTL_TOKEN")
	}
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxTokenBytes+1))
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	words := strings.Fields(string(content))
	if len(words) != 1 || len(content) > maxTokenBytes {
		return "", fmt.Errorf("--token-file: %s must hold one token and nothing else", t.tokenFile)
	}
	return api.Token(words[0]), nil
}
