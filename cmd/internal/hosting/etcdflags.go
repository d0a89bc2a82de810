package hosting

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/reconcile/server"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxPasswordBytes = 4096
	leastQuotaBytes  = 16 << 20
)

// etcdFlags name an external etcd.
type etcdFlags struct {
	etcd         server.Etcd
	passwordFile string
	upkeep       bool
}

// register adds a server's flags.
func (e *etcdFlags) register(flags *pflag.FlagSet) {
	e.registerAccess(flags)
	flags.BoolVar(&e.upkeep, "etcd-upkeep", true, "compact that etcd, and defragment it when it is full; false for one that is shared")
	e.etcd.KeepVersions = 1000
	flags.Var(cli.Decimal(&e.etcd.KeepVersions), "keep-versions", "keep the newest `N` versions of the configuration")
	flags.Func("etcd-quota", "let the embedded etcd's database grow to this `SIZE` [8GiB]", func(text string) error {
		size, err := schema.Memory.Parse(text)
		if err == nil && size < leastQuotaBytes {
			err = errors.New("it is at least 16MiB")
		}
		e.etcd.QuotaBytes = int64(size)
		return err
	})
}

// registerAccess adds those that only reach etcd.
func (e *etcdFlags) registerAccess(flags *pflag.FlagSet) {
	flags.StringSliceVar(&e.etcd.Endpoints, "etcd-endpoints", nil, "the `URLS` of an existing etcd [the embedded one]")
	flags.StringVar(&e.etcd.CAFile, "etcd-cacert", "", "the CA `FILE` that vouches for etcd")
	flags.StringVar(&e.etcd.CertFile, "etcd-cert", "", "the certificate `FILE` to show to etcd")
	flags.StringVar(&e.etcd.KeyFile, "etcd-key", "", "the key `FILE` of that certificate")
	flags.StringVar(&e.etcd.User, "etcd-user", "", "the `NAME` to log in to etcd with")
	flags.StringVar(&e.passwordFile, "etcd-password-file", "", "a `FILE` that holds that user's password")
}

func (e *etcdFlags) resolve(flags *pflag.FlagSet) (etcd server.Etcd, err error) {
	for index, endpoint := range e.etcd.Endpoints {
		e.etcd.Endpoints[index] = strings.TrimSpace(endpoint)
	}
	if err := e.check(flags); err != nil {
		return etcd, err
	}
	etcd = e.etcd
	etcd.NoUpkeep = flags.Changed("etcd-upkeep") && !e.upkeep
	if e.passwordFile != "" {
		if etcd.Password, err = readPassword(e.passwordFile); err != nil {
			return etcd, fmt.Errorf("--etcd-password-file: %w", err)
		}
	}
	return etcd, nil
}

func (e *etcdFlags) check(flags *pflag.FlagSet) error {
	switch etcd := e.etcd; {
	case flags.Changed("etcd-endpoints") && (len(etcd.Endpoints) == 0 || slices.Contains(etcd.Endpoints, "")):
		return errors.New("--etcd-endpoints has an empty URL")
	case len(etcd.Endpoints) == 0 && etcd.CAFile+etcd.CertFile+etcd.KeyFile != "":
		return errors.New("--etcd-cacert, --etcd-cert and --etcd-key need --etcd-endpoints")
	case len(etcd.Endpoints) == 0 && (etcd.User+e.passwordFile != "" || flags.Changed("etcd-upkeep")):
		return errors.New("--etcd-user, --etcd-password-file and --etcd-upkeep need --etcd-endpoints")
	case len(etcd.Endpoints) > 0 && etcd.QuotaBytes != 0:
		return errors.New("--etcd-quota is for the embedded etcd: give an external one --quota-backend-bytes")
	case (etcd.CertFile == "") != (etcd.KeyFile == ""):
		return errors.New("--etcd-cert and --etcd-key go together")
	case strings.Contains(etcd.User, ":"):
		return errors.New("--etcd-user takes only a name, since others can read a command line: put the password in --etcd-password-file")
	case (etcd.User == "") != (e.passwordFile == ""):
		return errors.New("--etcd-user and --etcd-password-file go together")
	case flags.Changed("keep-versions") && etcd.KeepVersions < 1:
		return errors.New("--keep-versions is at least 1, since the live version always stays")
	}
	return nil
}

// readPassword keeps spaces, which may be part of a password.
func readPassword(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxPasswordBytes+1))
	if err != nil {
		return "", err
	}
	password := strings.TrimRight(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n")
	if password == "" || len(content) > maxPasswordBytes || !utf8.ValidString(password) || strings.ContainsAny(password, "\r\n") {
		return "", fmt.Errorf("%s must hold the password alone: one line of UTF-8, of at most %d bytes", path, maxPasswordBytes)
	}
	return password, nil
}
