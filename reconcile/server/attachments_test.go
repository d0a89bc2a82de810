package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// largeShell has 100 variables of 1 KiB.
func largeShell() *schema.Inheritance {
	shell := &schema.Inheritance{Env: schema.Environment{"PATH": "/opt/bin"}, Umask: new(schema.Umask(0o27))}
	for index := range 100 {
		shell.Env[fmt.Sprint("V", index)] = strings.Repeat("x", 1<<10)
	}
	return shell
}

func (h *harness) backupFile() []byte {
	var file bytes.Buffer
	expect(h.t, must(h.server.store.Backup(h.t.Context()))(h.t).Encode(&file), nil)
	return file.Bytes()
}

func TestASweepStoresItsEnvironmentAndScriptOnce(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	job := h.submission("", "")
	job.Script = bytes.Repeat([]byte("#"), 100<<10)
	submit := func(shell *schema.Inheritance, count int) {
		must(h.Submit(t.Context(), api.SubmitRequest{Jobs: api.PackScripts(slices.Repeat([]api.Submission{job}, count)), Inherited: shell}))(t)
	}
	submit(largeShell(), 1)
	first := len(h.backupFile())
	submit(largeShell(), 200)
	submit(largeShell(), 1)
	h = h.restart(unchanged)
	submit(largeShell(), 1)
	varied := largeShell()
	delete(varied.Env, "V1")
	for seed := range 5 {
		varied.Env["SEED"] = fmt.Sprint(seed)
		submit(varied, 1)
	}
	file := h.backupFile()
	if added := len(file) - first; added > 207*600 {
		t.Errorf("207 more jobs took %d bytes", added)
	}
	jobs := must(store.DecodeBackup(bytes.NewReader(file)))(t).State.Jobs
	expect(t, jobs[0].Inherited, largeShell())
	expect(t, jobs[207].Inherited, varied)
	expect(t, jobs[207].Script, job.Script)
	expect(t, jobs[202].Inherited == jobs[0].Inherited && &jobs[207].Script[0] == &jobs[0].Script[0], true)
}

func TestAnAttachmentGoesWithItsLastJob(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(`"cluster": {"keep_finished": "1s"}`)
	varied := largeShell()
	varied.Env["SEED"] = "1"
	job := h.submission("", "")
	job.Script = schema.Script("true\n")
	for _, shell := range []*schema.Inheritance{largeShell(), varied} {
		must(h.Submit(t.Context(), api.SubmitRequest{Jobs: []api.Submission{job}, Inherited: shell}))(t)
	}
	must(h.Cancel(t.Context(), 1))(t)
	eventually(t, "the first job expires", func() bool { return len(h.states()) == 1 })
	h = h.restart(unchanged)
	expect(t, h.stored().Jobs[0].Inherited, varied)
	expect(t, h.stored().Jobs[0].Script, job.Script)
	must(h.Cancel(t.Context(), 2))(t)
	eventually(t, "the second job expires", func() bool { return len(h.states()) == 0 })
	expect(t, len(h.stored().Attachments.ByDigest), 0)
	_, records, _ := bytes.Cut(h.backupFile(), []byte("records/")) // The events come first, and an older release passes over them.
	expect(t, bytes.Contains(records, []byte(`"format":2`)), false)
}

func TestAnInheritanceIsItsUsersAlone(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	shell := &schema.Inheritance{Env: schema.Environment{"PATH": "/opt/bin", "A": "private", "B": "private"}, Umask: new(schema.Umask(0))}
	ann := h.as(api.UserRole, "ann")
	must(ann.Submit(t.Context(), api.SubmitRequest{Jobs: []api.Submission{h.submission("", `, "env": {"B": "own"}`)}, Inherited: shell}))(t)
	expect(t, must(ann.Env(t.Context(), "1"))(t), schema.Environment{"PATH": "/opt/bin", "A": "private", "B": "own"})
	expect(t, must(h.Env(t.Context(), "1"))(t), schema.Environment{"B": "own"})
	expect(t, bytes.Contains(must(json.Marshal(h.job("1")))(t), []byte("private")), false)

	must(h.Submit(t.Context(), api.SubmitRequest{Jobs: []api.Submission{h.submission("", `, "user": "ann"`), h.submission("", "")}, Inherited: shell}))(t)
	expect(t, h.stored().Jobs[1].Inherited, &schema.Inheritance{Env: schema.Environment{"PATH": "/opt/bin"}})
	expect(t, h.stored().Jobs[2].Inherited, shell)
}

func TestAttachmentsAreCheckedAndPartOfARequest(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	try := func(shell schema.Inheritance, script schema.Script) error {
		job := h.submission("", "")
		job.Script = script
		return errorOf(h.Submit(t.Context(), api.SubmitRequest{Jobs: []api.Submission{job}, Inherited: &shell, Key: "once"}))
	}
	with := func(name, value string) schema.Inheritance {
		return schema.Inheritance{Env: schema.Environment{name: value}}
	}
	expectRefusal(t, try(with("A=secret", ""), nil), api.Invalid, `the variable "A": a name`)
	expectRefusal(t, try(with("A", "\x00"), nil), api.Invalid, "NUL")
	expectRefusal(t, try(with("CLUSTERCTL_TOKEN", ""), nil), api.Invalid, "for clusterctl to set")
	expectRefusal(t, try(schema.Inheritance{Umask: new(schema.Umask(0o1000))}, nil), api.Invalid, "umask")
	expectRefusal(t, try(with("A", strings.Repeat("x", schema.MaxInheritedBytes)), nil), api.TooLarge, "--clean-env")
	expectRefusal(t, try(with("A", ""), make(schema.Script, schema.MaxScriptBytes+1)), api.TooLarge, "script")
	expect(t, len(h.states()), 0)

	largest, script := with("A", strings.Repeat("<", schema.MaxInheritedBytes-1)), make(schema.Script, schema.MaxScriptBytes)
	expect(t, try(largest, script), nil)
	expect(t, try(schema.Inheritance{Env: maps.Clone(largest.Env)}, script), nil)
	expectRefusal(t, try(with("A", ""), script), api.Conflict, "another request")
	expectRefusal(t, try(largest, script[1:]), api.Conflict, "another request")
	expect(t, len(h.states()), 1)
}
