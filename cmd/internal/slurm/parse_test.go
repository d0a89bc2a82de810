package slurm

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func settingsOf(t *testing.T, script string) string {
	t.Helper()
	script, err := readScript(strings.NewReader(script))
	if err != nil {
		return err.Error()
	}
	directives, _ := findDirectives(script)
	settings, err := parseDirectives(directives)
	if err != nil {
		return err.Error()
	}
	var texts []string
	for _, each := range settings {
		texts = append(texts, string(each.name)+"="+each.text)
	}
	return strings.Join(texts, "|")
}

func TestDirectivesAreReadAsPeopleWriteThem(t *testing.T) {
	for directives, want := range map[string]string{
		"#SBATCH --nodes=2 --time 15 -c4 -J name":          "nodes=2|time=15|cpus-per-task=4|job-name=name",
		"#SBATCH --part gpu\t# comment\n#SBATCH -HN2":      "partition=gpu|hold=|nodes=2",
		`#SBATCH -J "a # b" -o 'it''s' -e a\ b\#`:          "job-name=a # b|output=its|error=a b#",
		"#SBATCH -o $HOME/$(id).out":                       "output=$HOME/$(id).out",
		"\n# x\n##SBATCH -N1\n#SBATCH -N2\nx\n#SBATCH -N3": "nodes=2",
		"#SBATCH --n=2":         "line 2 of the script: --n is not supported, or is too short to tell --nodes from --ntasks",
		"#SBATCH --time":        "line 2 of the script: --time needs a value",
		"#SBATCH --hold=1":      "line 2 of the script: --hold takes no value",
		"#SBATCH -J 'open":      "line 2 of the script: a quote is not closed",
		"#SBATCH --mem = 4G":    `line 2 of the script: "4G" is no option`,
		"#SBATCH \u2013-mem=4G": "line 2 of the script: it has the typographic character U+2013 '\u2013': type a plain space, hyphen or quote",
		"#SBATCH hetjob":        "line 2 of the script: " + errHeterogeneous.Error(),
	} {
		plain := "#!/bin/sh\n" + directives + "\n"
		for _, script := range []string{plain, "\ufeff" + plain, strings.ReplaceAll(plain, "\n", "\r\n"), strings.TrimSpace(plain)} {
			if got := settingsOf(t, script); got != want {
				t.Errorf("%q\ngives %s\nwant  %s", script, got, want)
			}
		}
	}
}

func FuzzDirectives(f *testing.F) {
	f.Add("#SBATCH --nodes=2 -J 'a b' # c\n#SBATCH -t 1-00 --gres gpu:a100:2 --mem=4G -a 1-9%2 --signal=B:USR1@60")
	f.Add("#SBATCH -n1000000 -c1000000 --mem-per-cpu=1000T --gpus-per-task=1000000")
	f.Fuzz(func(t *testing.T, text string) {
		directives, _ := findDirectives(text)
		settings, err := parseDirectives(directives)
		if err != nil {
			return
		}
		// Written out again with every byte escaped, they mean the same.
		var again []byte
		g := &given{texts: map[optionName][]string{}}
		for _, each := range settings {
			g.texts[each.name] = append(g.texts[each.name], each.text)
			again = append(again, " --"+each.name...)
			if each.value != noValue {
				again = append(again, '=')
			}
			for _, next := range []byte(each.text) {
				again = append(again, '\\', next)
			}
		}
		if reread, err := (directive{text: string(again) + " #"}).parse(); err != nil || !slices.Equal(reread, settings) {
			t.Errorf("%v is read back as %v: %v", settings, reread, err)
		}
		read(g, "signal", parseWarning)
		_, _, _ = parseArray(g.text("array"))
		l := readLayout(g)
		if need := l.perNode(max(l.fixedNodes(), 1)); need[schema.CPU] <= 0 || need[schema.GPU] < 0 || need[schema.Memory] < 0 {
			t.Errorf("%+v needs %v", l, need)
		}
	})
}

func TestHostListsAreExpandedAndCompressed(t *testing.T) {
	for list, want := range map[string]string{
		"gpu-[08-10,15],login": "[gpu-08 gpu-09 gpu-10 gpu-15 login]",
		"n[9-11]":              "[n9 n10 n11]",
		"b2,a1,b1":             "[b2 a1 b1]",
		"n[3,1,01]":            "[n3 n1 n01]",
	} {
		names, err := expandHosts(list)
		if fmt.Sprint(names) != want || compressHosts(names) != list {
			t.Errorf("%s is %v, and then %s: %v", list, names, compressHosts(names), err)
		}
	}
	for _, list := range []string{"n[1-", "n[3-1]", "n[1-999999999]", "n[1-999]-[1-999]", "n*"} {
		if names, err := expandHosts(list); err == nil {
			t.Errorf("%s gives %d names", list, len(names))
		}
	}
}

func FuzzHostLists(f *testing.F) {
	f.Add("gpu-[01-03,07],login n[1-2]-[1-2]\nx9,x10,x010")
	f.Fuzz(func(t *testing.T, list string) {
		names, err := expandHosts(list)
		if err != nil {
			return
		}
		if again, err := expandHosts(compressHosts(names)); err != nil || !slices.Equal(again, names) {
			t.Errorf("%q is written as %q, which is %q: %v", names, compressHosts(names), again, err)
		}
	})
}

func TestTimesAreReadAsSlurmReadsThem(t *testing.T) {
	for text, want := range map[string]string{
		"15": "15:00", "1:30": "2:00", "1:0:0": "1:00:00", "3-00": "3-00:00:00", "1-2:3": "1-02:03:00", "7-00:00:00": "7-00:00:00", "100:00:00": "4-04:00:00",
		"0": "none", "unlimited": "none", "1h": "error", "1:2:3:4": "error", "": "error", "99999-0": "error",
	} {
		limit, err := parseTimeLimit(text)
		if got := limitAs(limit, shortSpan, "none"); err == nil && got != want || err != nil && want != "error" {
			t.Errorf("%q is %s, want %s: %v", text, got, want, err)
		}
	}
	noon := time.Date(2030, 1, 20, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"now+1hour": "2030-01-20T13:00:00", "now+90": "2030-01-20T12:01:30", "now-2days": "2030-01-18T12:00:00", "16:00": "2030-01-20T16:00:00",
		"9am": "2030-01-21T09:00:00", "midnight": "2030-01-21T00:00:00", "tomorrow": "2030-01-21T00:00:00", "2030-02-01T08:30": "2030-02-01T08:30:00",
	} {
		if got, err := parseMoment(text, noon, true); got.Format(stampLayout) != want {
			t.Errorf("%q is %s, want %s: %v", text, got, want, err)
		}
	}
}

func FuzzTimes(f *testing.F) {
	for _, seed := range []string{"15", "1-2:3:4", "now+1hour", "2030-01-20T12:34", "4pm"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if limit, err := parseTimeLimit(text); err == nil {
			for _, write := range []func(time.Duration) string{shortSpan, longSpan} {
				if again, err := parseTimeLimit(write(time.Duration(limit))); again != limit || limit < 0 {
					t.Errorf("%s is read back as %s: %v", limit, again, err)
				}
			}
		}
		if at, err := parseMoment(text, time.Date(2030, 1, 20, 12, 0, 0, 0, time.UTC), true); err == nil {
			if again, err := parseMoment(at.Format(stampLayout), at, true); !again.Equal(at.Truncate(time.Second)) {
				t.Errorf("%s is read back as %s: %v", at, again, err)
			}
		}
	})
}

func FuzzFormats(f *testing.F) {
	for _, seed := range []string{"%.18i %#P|%T%%", "JobID:.10,State:|", "JobID,JobName%-30", "logs/%x-%4a-%J.out"} {
		f.Add(seed, "a\x1b[2Jb")
	}
	f.Fuzz(func(t *testing.T, format, workdir string) {
		records := recordsOf(api.Job{ID: 12, Name: "train", Workdir: workdir, State: schema.JobPending, Replicas: 3, Array: true})
		short, _ := parseFormat(format, squeueFields)
		long, _ := parseLongFormat(format, squeueFields)
		accounts, _ := parseAccountingFormat(format)
		for _, text := range []string{render(short, records, false), render(long, records, false), renderAccounts(accounts, records, false)} {
			if !strings.ContainsAny(format, "\n\x1b") && (strings.Count(text, "\n") != len(records) || strings.Contains(text, "\x1b")) {
				t.Errorf("a job's text has changed the table: %q", text)
			}
		}
		if name := expandFileName(format, nil); !strings.ContainsAny(format, `%\`) && name != format {
			t.Errorf("the plain name %q became %q", format, name)
		}
	})
}

func TestFileNamesAreFilledIn(t *testing.T) {
	env := schema.Environment{"SLURM_JOB_ID": "12", "SLURM_JOB_NAME": "7%j", "SLURM_STEP_ID": "1", "SLURM_PROCID": "3", "SLURMD_NODENAME": "gpu1.example.org"}
	for pattern, want := range map[string]string{"%4x/%A.%3t": "7%j/12.003", "%J-%N-%a": "12.1-gpu1-4294967294", "100%%-%q": "100%-%q", `\%j`: "%j"} {
		if got := expandFileName(pattern, env); got != want {
			t.Errorf("%s is %s, want %s", pattern, got, want)
		}
	}
}

func TestATaskOfAnArrayIsFoundByItsOwnID(t *testing.T) {
	for _, job := range []schema.JobID{1, 12, 900_000_000} {
		for _, index := range []int{0, 7, 999_999_999} {
			if chosen, err := parseSelection(memberID(job, index)); err != nil || chosen.job != job || chosen.members.At(0) != index {
				t.Errorf("task %d of job %d is found as %v: %v", index, job, chosen, err)
			}
		}
	}
}

func TestALargeParcelFitsInVariables(t *testing.T) {
	env, sent := schema.Environment{}, parcel{Script: bytes.Repeat([]byte{0xff}, maxScriptBytes), Arguments: []string{strings.Repeat("é", maxPieceBytes)}}
	sent.addTo(env)
	for name, value := range env {
		if len(value) > maxPieceBytes || !utf8.ValidString(value) {
			t.Errorf("%s has %d bytes, or is no text", name, len(value))
		}
	}
	if got, _ := takeParcel(env); !bytes.Equal(got.Script, sent.Script) || !slices.Equal(got.Arguments, sent.Arguments) || len(env) > 0 {
		t.Error("it has not arrived whole")
	}
}
