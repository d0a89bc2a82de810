package hosting

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestEtcdPasswordFilesAsEditorsSaveThem(t *testing.T) {
	for content, want := range map[string]string{
		"a b ": "a b ", "a b\n": "a b", "\uFEFFa b\r\n\r\n": "a b",
		"\n": "", "ann\nsecret\n": "", "\xff\xfea\x00": "", strings.Repeat("a", maxPasswordBytes+1): "",
	} {
		path := filepath.Join(t.TempDir(), "password")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		var given etcdFlags
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		given.register(flags)
		if err := flags.Parse([]string{"--etcd-endpoints=http://a.test, http://b.test", "--etcd-upkeep=false", "--etcd-user=ann", "--etcd-password-file", path}); err != nil {
			t.Fatal(err)
		}
		if etcd, err := given.resolve(flags); etcd.Password != want || (err != nil) != (want == "") || etcd.User != "ann" || !etcd.NoUpkeep || etcd.Endpoints[1] != "http://b.test" {
			t.Errorf("%.20q gave %+v, %v", content, etcd, err)
		}
	}
}

func FuzzPasswordFile(f *testing.F) {
	for _, seed := range []string{" pass word \n", "\ufeffpassword\r\n", "two\nlines", "\xff\xfea\x00"} {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), "password")
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		password, err := readPassword(path)
		before, after, found := strings.Cut(strings.TrimPrefix(content, "\ufeff"), password)
		if err == nil && (password == "" || strings.ContainsAny(password, "\r\n") || !found || before != "" || strings.Trim(after, "\r\n") != "") {
			t.Errorf("%q gives the password %q", content, password)
		}
	})
}
