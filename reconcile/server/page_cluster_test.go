package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/accounting"
	"github.com/clusterctl/clusterctl/schema"
)

func spanOf(start, end time.Time) string {
	return fmt.Sprintf(`"start": %q, "end": %q`, start.Format(time.RFC3339), end.Format(time.RFC3339))
}

func gpuCharge(queue schema.QueueName, gpus schema.Quantity, start time.Time, length time.Duration) store.Charge {
	return store.Charge{
		Account: store.Account{Queue: queue, User: "ann", Resources: schema.Amount{schema.GPU: gpus * schema.Whole}},
		Job:     1, Start: accounting.MillisecondsOf(start), End: accounting.MillisecondsOf(start.Add(length)),
	}
}

// withPast restarts the server with charges from before it first ran.
func (h *harness) withPast(charges ...store.Charge) *harness {
	t := h.t
	return h.restart(func(o *Options) {
		opened := must(store.Open(t.Context(), o.Etcd.storeOptions(o.EtcdDir)))(t)
		term := must(opened.Campaign(t.Context(), func() {}))(t)
		var batch store.Batch
		batch.AddCharges(&must(term.Load())(t).Ledger, charges)
		expect(t, term.Secure(&batch), nil)
		term.Resign()
		expect(t, opened.Close(), nil)
	})
}

func TestPageSaysWhatIsWrongAndWhatIsFree(t *testing.T) {
	t.Parallel()
	h := startMixedCluster(t)
	h.drain(api.DrainRequest{Reason: "an old note"}, "gone")
	h.submit("apart", `, "queue": "vision", "pool": "apart", "resources": {"gpu": 0.5}`)
	waiting := h.submit("whole", `, "queue": "batch", "resources": {"gpu": 1}`)
	tab := h.signedIn()

	tab.showsTile("gone", "lost · it is not among this server's simulated nodes · GPUs: unavailable")
	tab.shows("#problems tbody th, #problems .badge", "node b | device fault | node gone | lost | job 7 huge | never fits | node drained | drained")
	tab.mentions("#problems", "gpu 1: fell off the bus", "ago by ada: new fans")
	tab.shows("nav .badge", "4")
	tab.activate("#problems .link", "node gone")
	tab.mentions("#details .callout", "Lost since ", "it is not among")
	tab.mentions("#details", "Also drained an old note", "gpu 0 unavailable")

	tab.mentions("#totals", "0.25 free · 0.5 more in partitions · 1 unavailable · 1 excluded")
	tab.shows("#stocks tbody tr", "GPUs in no pool 0.25 0.25 4.75 in use · 1 unavailable · 1 lost | GPUs in partition apart 0.5 0.5 0.5 in use")
	if told := h.job("whole").Message; !strings.Contains(told, "0.25 free") {
		t.Errorf("job %s is told %q", waiting.ID, told)
	}
	tab.shows("#queues .partition td:nth-child(4)", "0.5 | 0.5 guarantee 1")
}

func TestPageShowsWhatAVersionChanged(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 8)))
	later := time.Now().AddDate(0, 1, 0)
	const job = `"jobs": {"web": {"queue": "nlp", "command": ["serve", "--key=%[1]s"], "env": {"KEY": "%[1]s-env"}, "description": "%[1]s"}},
		"outputs": {"key": {"value": "%[1]s"}}, "prevent_destroy": {"queue.nlp": true}, `
	h.apply(fmt.Sprintf(job, "hunter1") + `"queues": {"nlp": {"limit": {"gpu": 4}}, "old": {}}`)
	h.apply(fmt.Sprintf(job, "hunter2") + `"queues": {"nlp": {"limit": {"gpu": 6}}},
		"reservations": {"demo": {"queues": ["nlp"], "resources": {"gpu": 2}, ` + spanOf(later, later.Add(time.Hour)) + `}}`)
	for role, readsSecrets := range map[api.Role]bool{api.OperatorRole: true, api.PlannerRole: false, api.ViewerRole: false} {
		for _, version := range []string{"1", "2"} {
			answer := must(h.raw("GET /ui/data/versions/"+version, string(h.as(role, "x").Token()), nil))(t)
			if strings.Contains(answer, "hunter") != readsSecrets || strings.Contains(answer, "-env") {
				t.Errorf("the %s reads %s", role, answer)
			}
		}
	}
	expectRefusal(t, errorOf(h.raw("GET /ui/data/versions/0", adminToken, nil)), api.Invalid, "from 1")
	expectRefusal(t, errorOf(h.raw("GET /ui/data/versions/3", adminToken, nil)), api.NotFound, "the newest is 2")

	tab := h.signedIn()
	tab.activate("#history th .link", "2")
	tab.shows(".diff h3", "−/+ job.web | ~ queue.nlp | − queue.old | + reservation.demo | ~ output.key")
	tab.mentions("#details", "By ada", "limit.gpu = 4 → 6", "command = (sensitive) → (sensitive)", "resources.gpu = 2")
	tab.switchTo(h.as(api.UserRole, "ann"))
	tab.mentions("#details", "By ada", "does not read the configuration")
}

func TestPageHasACalendarAndGPUHoursByDay(t *testing.T) {
	t.Parallel()
	// In this zone it is about noon, so no day ends during the test.
	ahead := 12 - time.Now().UTC().Hour()
	now := time.Now().In(time.FixedZone("", ahead*3600))
	midnight := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	monday := midnight.AddDate(0, 0, 7-(int(now.Weekday())+6)%7)
	h := start(t, options(t, gpuNode("n1", 8), gpuNode("n2", 8), gpuNode("n3", 8))).withPast(
		gpuCharge("removed", 1, midnight.AddDate(0, 0, -20), 3*time.Hour),
		gpuCharge("nlp", 2, midnight.Add(-29*time.Hour), 7*time.Hour),
		gpuCharge("batch", 8, midnight.Add(-3*time.Hour), 4*time.Hour))
	h.apply(`"queues": {"nlp": {}, "batch": {}},
		"reservations": {"demo": {"hosts": ["n1"], "queues": ["nlp"], "resources": {"gpu": 3}, ` + spanOf(midnight, midnight.AddDate(0, 0, 1)) + `}},
		"maintenance": {"fans": {"hosts": ["n3"], ` + spanOf(midnight, midnight.AddDate(0, 0, 1)) + `},
			"firmware": {"hosts": ["n2"], ` + spanOf(monday.AddDate(0, 0, 5), monday.AddDate(0, 0, 9)) + `},
			"move": {` + spanOf(monday.AddDate(0, 0, 700), monday.AddDate(0, 0, 701)) + `}}`)
	tab := openBrowser(t, h.server.URL())
	stopped := errorOf(chromedp.Call(tab.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: fmt.Sprintf("Etc/GMT%+d", -ahead)}))
	expect(t, stopped, nil)
	tab.do(chromedp.EmulateViewport(1400, 500), chromedp.Reload())
	tab.signIn(adminToken)

	const bars = `all(".week:not(.names)").map((week) => [...week.querySelectorAll(".booking")]
		.map((bar) => bar.innerText + " " + getComputedStyle(bar).gridColumn).sort().join()).join(" | ")`
	today := (int(now.Weekday())+6)%7 + 1
	tab.await(bars, fmt.Sprintf("demo %[1]d / %[2]d,fans %[1]d / %[2]d | firmware 6 / 8 | firmware 1 / 3 | ", today, today+1))
	tab.mentions("#calendar tbody", "3 gpu on 1 node for nlp begun", "3 nodes ahead")
	tab.shows("#stocks tbody tr", "GPUs in no pool 13 8 3 reserved · 8 unavailable")
	expect(t, tab.asked("/v1/usage"), 0)
	tab.activate("#calendar .button", "Later")
	tab.shows(".booking", "move")

	tab.activate("nav button", "Usage")
	const columns = `all(".column").map((column) => column.ariaLabel.split(" · ").slice(1).join(", ")).slice(-4).join(" | ")`
	tab.await(columns, "0 GPU-hours | 10 GPU-hours, nlp 10 | 28 GPU-hours, batch 24, nlp 4 | 8 GPU-hours, batch 8")
	tab.shows("#usage .sample", "B batch 32 | N nlp 14")
	tab.activate("#usage .chip", "30 days")
	tab.shows("#usage .sample", "B batch 32 | N nlp 14 | ? removed 3")
	expect(t, tab.asked("splits="), 2) // The past of each span is read once.
}

func TestPageMapMatchesItsKeyAndColoursStay(t *testing.T) {
	t.Parallel()
	var fleet []schema.Node
	for index := range 70 {
		fleet = append(fleet, gpuNode(schema.NodeName(fmt.Sprint("n", index+1)), 1))
	}
	h := start(t, options(t, fleet...))
	const withheld = `"nodes": {"n2": {"limit": {"gpu": 0}}}, `
	h.apply(withheld + `"queues": {"nlp": {}, "vision": {}}`)
	h.submit("", `, "queue": "vision", "resources": {"gpu": 1}`)
	tab := h.signedIn()
	tab.shows(".tile:nth-child(-n+3) strong, .tile:nth-child(10) strong", "n1 | n2 | n3 | n10")

	// Each of the first three nodes is 64 pixels wide in the map. It is read from a copy, since Chromium warns of many reads.
	const inMap = `[2, 1, 0].map((node) => {
		const copy = new OffscreenCanvas(1, 1).getContext("2d");
		copy.drawImage(all("canvas")[0], -64 * node - 20, -3);
		return "rgb(" + copy.getImageData(0, 0, 1, 1).data.slice(0, 3).join(", ") + ")";
	})`
	const inKey = `["#nodes .sample .gpu", "#nodes .sample .withheld", "#nodes .chip .swatch"].map((selector) => getComputedStyle(all(selector)[0]).backgroundColor)`
	tab.await(inMap, tab.value(inKey))

	const colours = `all("#queues .swatch").filter((e) => /nlp|vision/.test(e.parentNode.innerText)).map((e) => getComputedStyle(e).backgroundColor)`
	before := tab.value(colours)
	h.apply(withheld + `"queues": {"audio": {}, "nlp": {}, "team10": {}, "team2": {}, "vision": {}}`)
	tab.do(chromedp.Reload())
	tab.shows("#queues th .link", "audio | nlp | team2 | team10 | vision")
	expect(t, tab.value(colours), before)
}

func TestPageOnAPhoneAndWithLongNames(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 8)))
	long := strings.Repeat("w", 95)
	queues := fmt.Sprintf(`"%s": {}, "foundation_model_research": {}`, long)
	for index := range 39 {
		queues += fmt.Sprintf(`, "team-%d": {}`, index)
	}
	h.apply(`"queues": {` + queues + `}`)
	h.submit("train", `, "queue": "`+long+`", "resources": {"gpu": 1}`)
	tab := h.signedIn()
	const fits = `all("html, nav, main .scrolls, #queues tbody th").every((e) => e.scrollWidth <= e.clientWidth) && innerWidth`
	tab.await(fits, "1400")
	tab.do(chromedp.EmulateViewport(390, 800))
	tab.await(fits, "390")

	// uncovered is the id of the section or panel that is drawn where an element is.
	uncovered := func(selector string) string {
		return `all(` + scriptText(selector) + `).map((e) => e.getBoundingClientRect()).map(({x, y}) => document.elementFromPoint(x + 2, y + 2)?.closest("section, aside")?.id)`
	}
	tab.activate("nav button", "Jobs")
	tab.await(uncovered("#jobs h2"), "jobs")
	scrolled := tab.value("scrollY")
	tab.activate(listedJobs, "train")
	tab.mentions("#details", "Command")
	tab.value(`history.back()`)
	tab.await(`[all("#details").length, location.hash, scrollY]`, "0,,"+scrolled)
	tab.value(`history.forward()`)
	tab.activate("#details .link", "n1")
	tab.mentions("#details", "Node n1")
	tab.activate("#details .button", "Close")
	tab.await(`[all("#details").length, location.hash, history.state]`, "0,,page")

	tab.activate(listedJobs, "train")
	tab.mentions("#details", "Command")
	tab.excuse = []string{"status of 503", "net::ERR_"}
	expect(t, h.server.Close(), nil)
	tab.await(uncovered("#details .alarm"), "details")
	tab.mentions("#details .stale", "Command")
	tab.activate("#details .button", "Close")
	tab.activate("#jobs .chip", "Failed")
	tab.shows(listedJobs+", #jobs .tally, #jobs .empty", "This list will be shown once the server answers.")
}

func TestPageOnAPhoneDrawsAGPUTypesBarBelowThatOfAllGPUs(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 8)))
	h.apply(`"gpu_types": {` + typeOf("l4", "n1") + `}, "queues": {"lab": {"guarantee": {"gpu:l4": 4}}}`)
	tab := h.signedIn()
	tab.do(chromedp.EmulateViewport(390, 800))
	tab.await(`all(".typed .bar").map((bar) => innerWidth === 390 && bar.offsetWidth > 200)`, "true")
}
