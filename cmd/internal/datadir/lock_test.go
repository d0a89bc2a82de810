package datadir

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestAServerWaitsForACommandAndKeepsOthersOut(t *testing.T) {
	dir := Dir(t.TempDir())
	if err := errors.Join(dir.Create(), os.WriteFile(dir.path(endpointFile), []byte("http://stale"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := dir.Endpoint(); !errors.Is(err, ErrNoServer) {
		t.Errorf("with a stale endpoint: %v", err)
	}
	command, err := dir.LockStore()
	if err != nil {
		t.Fatal(err)
	}
	post, err := dir.TakePost(t.Context(), func(notice string) {
		if _, err := dir.Endpoint(); !errors.Is(err, ErrNotReady) || !strings.Contains(notice, ErrBusy.Error()) {
			t.Errorf("while the server waits: %v, notice %q", err, notice)
		}
		if err := command.Unlock(); err != nil {
			t.Error(err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if post.Store.AdminToken != command.AdminToken {
		t.Error("the token changed")
	}
	if _, err := dir.LockStore(); !errors.Is(err, ErrBusy) {
		t.Errorf("a command beside the server: %v", err)
	}
	if err := post.Publish("http://fresh"); err != nil {
		t.Fatal(err)
	}
	if url, err := dir.Endpoint(); url != "http://fresh" {
		t.Errorf("Endpoint = %q, %v", url, err)
	}
	if err := post.Leave(); err != nil {
		t.Error(err)
	}
}

func TestACommandBearsWithAServerThatStartsJustAfterIt(t *testing.T) {
	answers := []error{ErrNoServer, ErrNotReady, nil}
	err := Dir(t.TempDir()).AwaitServer(t.Context(), func(string) {}, func() (err error) {
		err, answers = answers[0], answers[1:]
		return err
	})
	if err != nil || len(answers) > 0 {
		t.Errorf("gave up with %v, before %v", err, answers)
	}
}
