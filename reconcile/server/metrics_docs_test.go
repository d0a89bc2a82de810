package server

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

const prometheusExample = "../../examples/prometheus"

// withEveryMetric returns a cluster in which each metric has a series.
func withEveryMetric(t *testing.T) *harness {
	h := start(t, options(t))
	h.apply(`"cluster": {"fair_share": {}, "time_zone": "` + farFromMidnight() + `"}, "maintenance": {"m": {` + between(48*time.Hour, 49*time.Hour) + `}},
		"queues": {"q": {"limit": {"gpu": 1}, "total_limit": {"gpu": 1}, "allowance": {"gpu_hours": 0.5}}}`)
	h.joinMeasured("n1")
	h.submit("", `, "resources": {"gpu": 1}`)
	must(h.ReportSync(t.Context(), api.SyncReport{Repo: "file:///repo", State: api.SyncInvalid, Interval: 60e9}))(t)
	return h
}

func fileText(t *testing.T, path string) string { return string(must(os.ReadFile(path))(t)) }

func allIn(text, pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestTheDocsHaveEveryMetricWithItsLabelsAndNoOther(t *testing.T) {
	t.Parallel()
	page := withEveryMetric(t).scrape()
	page.expect(t, map[string]float64{"sync_state state=invalid": 1, "sync_state": 1, "sync_interval_seconds": 60})
	parser, exposed := expfmt.NewTextParser(model.LegacyValidation), map[string][]string{}
	for name, family := range must(parser.TextToMetricFamilies(strings.NewReader(string(page))))(t) {
		if strings.HasPrefix(name, "clusterctl_") {
			var labels []string
			for _, pair := range family.GetMetric()[0].GetLabel() {
				labels = append(labels, pair.GetName())
			}
			exposed[name] = slices.Sorted(slices.Values(labels))
		}
	}
	manual, documented := fileText(t, "../../docs/metrics.md"), map[string][]string{}
	for _, row := range allIn(manual, "(?m)^\\|( `clusterctl_.*)") {
		cells := strings.Split(row, "|")
		for _, name := range allIn(cells[0], "`(\\w+)`") {
			documented[name] = allIn(cells[1], "`(\\w+)`")
		}
	}
	expect(t, documented, exposed)

	for _, text := range []string{manual, fileText(t, prometheusExample+"/alerts.yml"), fileText(t, prometheusExample+"/alerts_test.yml")} {
		for _, name := range allIn(text, `\b(clusterctl_\w*[a-z])\b`) {
			if _, series := page.sum(strings.TrimPrefix(name, "clusterctl_")); series == 0 && !strings.Contains(string(page), "# TYPE "+name+" ") {
				t.Errorf("%s is named, but not exposed", name)
			}
		}
		for _, match := range regexp.MustCompile(`clusterctl_(\w+)\{((?:state|reason|resource)="\w+")\}`).FindAllStringSubmatch(text, -1) {
			if _, series := page.sum(match[1] + " " + strings.ReplaceAll(match[2], `"`, "")); series == 0 {
				t.Errorf("%s selects nothing", match[0])
			}
		}
	}
}

func TestEveryReasonToWaitHasASeries(t *testing.T) {
	t.Parallel()
	page, codes := start(t, options(t)).scrape(), allIn(fileText(t, "../../schema/reason.go"), `ReasonCode = "(\w+)"`)
	for _, code := range codes {
		page.expect(t, map[string]float64{"jobs_waiting reason=" + code: 0})
	}
	_, series := page.sum("jobs_waiting")
	expect(t, series, len(codes)+len([]string{"unknown"}))
}

func TestPromtoolAcceptsThePageAndTheExample(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this test needs promtool on PATH")
	}
	h, dir := withEveryMetric(t), t.TempDir()
	authority, _ := h.server.CA()
	queries := "groups:\n- name: queries\n  rules:\n"
	for _, query := range allIn(fileText(t, "../../docs/metrics.md"), `(?m)^# .*\n(\w+[ (].*clusterctl_.*)`) {
		queries += fmt.Sprintf("  - {record: query%d, expr: %q}\n", len(queries), query)
	}
	expect(t, strings.Count(queries, "record"), 5)
	expect(t, os.CopyFS(dir, os.DirFS(prometheusExample)), nil)
	for name, content := range map[string]string{"clusterctl.token": adminToken, "clusterctl-ca.pem": string(authority), "queries.yml": queries} {
		expect(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600), nil)
	}
	for _, arguments := range []string{"check metrics", "check config prometheus.yml", "check rules alerts.yml queries.yml", "test rules alerts_test.yml"} {
		command := exec.CommandContext(t.Context(), "promtool", strings.Fields(arguments)...)
		command.Dir, command.Stdin, command.Env = dir, strings.NewReader(string(h.scrape())), append(os.Environ(), "TMPDIR="+dir)
		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", arguments, err, output)
		}
	}
}

func TestEveryAlertFiresInATest(t *testing.T) {
	fired := allIn(fileText(t, prometheusExample+"/alerts_test.yml"), `alertname: (\w+)\n\s+exp_alerts:\n`)
	alerts := allIn(fileText(t, prometheusExample+"/alerts.yml"), `alert: (\w+)`)
	expect(t, slices.Sorted(slices.Values(fired)), slices.Sorted(slices.Values(alerts)))
}
