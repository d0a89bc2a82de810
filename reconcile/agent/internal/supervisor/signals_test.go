//go:build linux

package supervisor

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// catcher notes each signal in the file "got", and ends well on SIGUSR2. Its child would die of any.
const catcher = `
$| = 1;
$child = fork || exec "sleep", "600";
sub note { open my $file, ">>", "got"; print $file "$_[0] "; print "$_[0]\n" }
$SIG{$_} = \&note for qw(USR1 INT TERM);
$SIG{USR2} = sub { $isAlive = !waitpid($child, 1); kill "KILL", $child; exit !$isAlive };
open $file, ">", "ready"; print $file "$$\n"; close $file;
select undef, undef, undef, 0.01 while 1;
`

func startCatcher(t *testing.T, shell, script string, signalling protocol.Signalling) *task {
	t.Helper()
	k := newTask(t, shell, "-c", script)
	k.write("catch.pl", catcher, 0o644)
	k.Assignment.Signalling, k.PlacedAt = signalling, role.Now()
	k.startAndAwait() // A stop that comes before the supervisor has seen the start is a plain SIGTERM.
	k.pid("ready")
	return k
}

func (k *task) tell(signalling protocol.Signalling) {
	must(k.t, TellSignals(k.dir, SignalsOf(signalling)))
}

func (k *task) awaitText(name, want string) {
	k.t.Helper()
	agenttest.Eventually(k.t, want+"in "+name, func() bool {
		got, _ := os.ReadFile(k.path(name))
		if !strings.HasPrefix(want, string(got)) {
			k.t.Fatalf("%s holds %q, want %q", name, got, want)
		}
		return string(got) == want
	})
}

func sent(signals ...schema.Signal) (signalling protocol.Signalling) {
	for index, signal := range signals {
		signalling.Sent = append(signalling.Sent, schema.SentSignal{Signal: signal, At: time.Unix(int64(index+1), 0)})
	}
	return signalling
}

func TestASignalReachesTheProgramOnceAndSparesTheRest(t *testing.T) {
	for name, script := range map[string]string{
		"under a shell":         "perl catch.pl && echo after",
		"piped into tee":        "perl catch.pl | tee log && echo after",
		"with a trap on EXIT":   "trap 'true' EXIT; perl catch.pl && echo after",
		"with traps of its own": "trap 'true' USR1 USR2; perl catch.pl && echo after",
		"under a launcher":      `perl -e 'fork || exec "perl", "catch.pl"; wait; exit $? >> 8' && echo after`,
	} {
		for _, shell := range []string{"sh", "bash"} {
			t.Run(shell+" "+name, func(t *testing.T) {
				t.Parallel()
				k := startCatcher(t, shell, script, protocol.Signalling{})
				k.tell(sent("USR1"))
				k.awaitText("got", "USR1 ")
				k.tell(sent("USR1", "INT"))
				k.awaitText("got", "USR1 INT ")
				k.tell(sent("USR1", "INT", "USR2"))
				k.expectExit(schema.ExitOwn, 0, "")
				k.awaitText("got", "USR1 INT ")
			})
		}
	}
}

func TestASignalThatOnlyATrapCatchesSparesItsProgram(t *testing.T) {
	for _, traps := range []string{"", "trap true EXIT; "} {
		k := newTask(t, "bash", "-c", traps+`trap 'kill -0 $! && exit 7' USR1; sleep 600 & echo $$ > ready; wait`)
		k.start()
		k.pid("ready")
		k.tell(sent("USR1"))
		k.expectExit(schema.ExitOwn, 7, "")
	}
}

func TestASignalThatNothingCatchesEndsTheProgram(t *testing.T) {
	k := newScript(t, `perl -e 'open F, ">ready"; print F "$$\n"; close F; sleep 600'; exit $?`)
	k.start()
	k.pid("ready")
	k.tell(sent("USR1"))
	k.expectExit(schema.ExitOwn, 128+int(syscall.SIGUSR1), "")
}

func TestTheWarningFollowsTheTimeLimit(t *testing.T) {
	const hour = schema.Duration(time.Hour)
	far := protocol.Signalling{Warn: "USR1@1h", TimeLimit: 2 * hour}
	near := protocol.Signalling{Warn: "USR1@1h", TimeLimit: hour + 1}
	k := startCatcher(t, "sh", "perl catch.pl; exit 3", far)
	k.tell(near)
	k.awaitText("got", "USR1 ")
	near.Sent = sent("INT").Sent
	k.tell(near)
	k.awaitText("got", "USR1 INT ")
	k.tell(far)
	near.TimeLimit += schema.Duration(role.Now()-k.PlacedAt) + schema.Duration(50*time.Millisecond) // Only its timer brings this one.
	k.tell(near)
	k.awaitText("got", "USR1 INT USR1 ")
	near.Sent = sent("INT", "USR2").Sent
	k.tell(near)
	if !k.expectExit(schema.ExitOwn, 3, "after the warning").Exit.Warned {
		t.Error("the exit is not marked as one after the warning")
	}
}

func TestTheWarningWaitsForAProgramThatIsSlowToSetItsHandler(t *testing.T) {
	for _, traps := range []string{"", "trap true EXIT; "} {
		k := newTask(t, "bash", "-c", traps+`echo $$ > waiting; until [ -e go ]; do sleep 0.01; done; perl catch.pl; exit 3`)
		k.write("catch.pl", catcher, 0o644)
		k.PlacedAt = role.Now()
		k.start()
		k.pid("waiting")
		k.tell(protocol.Signalling{Warn: "USR1@1h", TimeLimit: schema.Duration(time.Hour + 1)})
		k.write("go", "", 0o644)
		k.awaitText("got", "USR1 ")
	}
}

func TestTheWarningWaitsForTheTimeSpentFrozen(t *testing.T) {
	const frozenFor = 300 * time.Millisecond
	k := startCatcher(t, "sh", "perl catch.pl", protocol.Signalling{})
	must(t, Renew(k.dir, role.Renewal{Kind: role.Granted, Lease: role.Lease{Term: 1}}))
	agenttest.Eventually(t, "the freeze", func() bool { return ReadRecord(k.dir).FrozenAt != 0 })
	due := ReadRecord(k.dir).FrozenAt + role.Uptime(frozenFor)
	k.tell(protocol.Signalling{Warn: "USR1@1h", TimeLimit: schema.Duration(time.Hour) + schema.Duration(due-k.PlacedAt)})
	agenttest.Eventually(t, "the warning's first time to pass", func() bool { return role.Now() > due })
	thawedAt := role.Now()
	must(t, Renew(k.dir, role.Renewal{Kind: role.Granted}))
	k.awaitText("got", "USR1 ")
	if ran := time.Duration(role.Now() - thawedAt); ran < frozenFor {
		t.Errorf("the warning came %s after the thaw, and the task had %s to go", ran, frozenFor)
	}
}

func TestAnEvictionWarnsAndThenSendsTheStopSignal(t *testing.T) {
	k := startCatcher(t, "sh", "exec perl catch.pl", protocol.Signalling{Warn: "USR1@200ms", StopSignal: "INT"})
	began := time.Now()
	must(t, k.handle.Evict(nil))
	k.awaitText("got", "USR1 INT ")
	if took := time.Since(began); took < 200*time.Millisecond {
		t.Errorf("the stop signal came after only %s", took)
	}
}

func TestAnEvictionDoesNotWaitForAWarningThatNothingCatches(t *testing.T) {
	k := startCatcher(t, "sh", "exec perl catch.pl", protocol.Signalling{Warn: "XCPU@1h"})
	must(t, k.handle.Evict(nil))
	k.awaitText("got", "TERM ")
}

func TestAnExitThatAnswersAWarningCountsAlsoAfterTheLimitWasRaised(t *testing.T) {
	k := startCatcher(t, "sh", "perl catch.pl; exit 3", protocol.Signalling{})
	k.tell(protocol.Signalling{Warn: "USR1@1h", TimeLimit: schema.Duration(time.Hour + 1)})
	k.awaitText("got", "USR1 ")
	k.tell(protocol.Signalling{Warn: "USR1@1h", TimeLimit: schema.Duration(9 * time.Hour), Sent: sent("USR2").Sent})
	k.expectExit(schema.ExitOwn, 3, "after the warning")
}

func TestACommandOfExecGetsASignalBesideTheJobAndNotInItsPlace(t *testing.T) {
	k := newTask(t, "sleep", "600")
	k.write("catch.pl", catcher, 0o644)
	k.startAndAwait().exec("exec perl catch.pl")
	k.pid("ready")
	k.tell(sent("USR1"))
	k.expectExit(schema.ExitOwn, 128+int(syscall.SIGUSR1), "")
	if got, _ := os.ReadFile(k.path("got")); !strings.Contains(string(got), "USR1") {
		t.Errorf("the command got %q", got)
	}
}
