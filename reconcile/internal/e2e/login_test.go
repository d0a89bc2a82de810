//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestLoginIsUsedOnlyWhereNothingElseNamesACluster(t *testing.T) {
	t.Parallel()
	lab, laptop := newCluster(t), newCluster(t)
	lab.write("main.hcl", `cluster { name = "lab" }`)
	lab.startServer("--tls")
	lab.run("apply", "--auto-approve")
	url, token := strings.TrimSpace(lab.read(".clusterctl/endpoint")), strings.TrimSpace(lab.run("token", "create", "--role", "operator", "ann"))
	home, stored := []string{"HOME=" + laptop.folder, "XDG_CONFIG_HOME=" + laptop.path("config")}, laptop.path("config/clusterctl/login.json")
	expect := func(want string, arguments ...string) {
		t.Helper()
		if output, err := laptop.withEnv(home, arguments...); err != nil || !strings.Contains(output, want) || strings.Contains(output, token) {
			t.Errorf("clusterctl %s: %v, and want %q in:\n%s", arguments, err, want, output)
		}
	}

	laptop.expectRefusal(home, "a token is no argument", "login", url, token)
	laptop.expectRefusal(home, "standard input must hold one token", "login", url)
	laptop.write("token", strings.Replace(token, "cctl_", "cctl_x", 1))
	laptop.expectRefusal(home, "nothing was stored", "login", url, "--token-file", "token")
	laptop.expectRefusal(home, "there is no cluster", "status")

	login := laptop.command("login", url)
	login.Env, login.Stdin = append(login.Env, home...), strings.NewReader("\uFEFF"+token+"\r\n")
	if output, err := login.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if info, err := os.Stat(stored); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the login's file: %v, %v", info, err)
	}
	expect("lab", "status")
	expect("lab", "status", "--server", url+"/")
	// The same server under another name is a stranger, which gets neither the token nor its trust.
	laptop.expectRefusal(home, "nothing was sent", "status", "--server", strings.Replace(url, "127.0.0.1", "localhost", 1))
	laptop.expectRefusal(home, "there is no cluster", "status", "--data-dir", "typo")

	laptop.write("main.hcl", `cluster { name = "mine" }`)
	laptop.expectRefusal(home, "only your login says", "apply", "--auto-approve")
	expect("Made a new", "apply", "--auto-approve", "--data-dir", ".clusterctl")
	expect("mine", "status")
	expect("not your login", "status")

	laptop.write("config/clusterctl/login.json", token)
	laptop.expectRefusal(home, "does not hold a server and a token", "status", "--server", url)
	expect("Logged out", "logout")
	expect("not logged in", "logout")
}

func TestLoginAsksAtATerminalAndLeavesItAsItWas(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer()
	for _, typed := range []string{"half\x03", "\x04", "cctl_wrong\r"} {
		s := c.openScreen("login", strings.TrimSpace(c.read(".clusterctl/endpoint")))
		s.expect("Token (not shown): ")
		s.press(typed)
		s.expect("Error")
		s.expectExit(1)
	}
}
