package server

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	listedJobs  = "#jobs th .link"
	listedNodes = ".tile .title strong"
)

// signedIn opens the page as a viewer.
func (h *harness) signedIn() *browserTab {
	h.t.Helper()
	tab := openBrowser(h.t, h.server.URL())
	tab.signIn(h.as(api.ViewerRole, "vera").Token())
	tab.shows("#freshness", "Live")
	return tab
}

func (b *browserTab) showsTile(node, label string) {
	b.t.Helper()
	b.await(`all("[data-node=`+node+`]")[0]?.ariaLabel`, node+" · simulated · "+label)
}

// startMixedCluster has a node of each kind that the page tells apart, and jobs that run, wait and have ended.
func startMixedCluster(t *testing.T) *harness {
	faulty := gpuNode("b", 2)
	faulty.Devices[1].Healthy, faulty.Devices[1].Reason = false, "fell off the bus"
	h := start(t, options(t, gpuNode("a", 4), faulty, gpuNode("cpu", 0), gpuNode("drained", 1), gpuNode("gone", 1), gpuNode("own", 2)))
	h = h.restart(func(o *Options) { o.SimulatedNodes = slices.Delete(o.SimulatedNodes, 4, 5) })
	h.apply(`"cluster": {"name": "lab", "node_lost_after": "1s"}, "nodes": {"own": {"limit": {"gpu": 1}}},
		"node_pools": {"apart": {"hosts": ["own"], "partition": true}, "plain": {"hosts": ["cpu"]}},
		"queues": {"research": {"guarantee": {"gpu": 3}}, "nlp": {"parent": "research", "guarantee": {"gpu": 2}, "limit": {"gpu": 4}},
			"vision": {"parent": "research", "partition": {"apart": {"guarantee": {"gpu": 1}}}}, "batch": {}}`)
	h.drain(api.DrainRequest{Reason: "new fans"}, "drained")
	must(h.Cancel(t.Context(), h.submit("dropped", `, "queue": "batch"`).ID))(t)
	h.submit("train", `, "queue": "nlp", "user": "ann", "resources": {"gpu": 4}`)
	h.submit("notebook", `, "queue": "vision", "resources": {"gpu": 0.5}`)
	h.submit("probe", `, "queue": "batch", "resources": {"gpu": 0.25}`)
	h.submit("crunch", `, "queue": "batch", "pool": "plain", "resources": {"cpu": 32}`)
	h.submit("tune", `, "queue": "nlp", "user": "ann", "resources": {"gpu": 1}, "command": ["python", "Tune.py", "two words"]`)
	h.submit("huge", `, "queue": "batch", "resources": {"gpu": 8}`)
	return h
}

func TestPageShowsAndFiltersTheCluster(t *testing.T) {
	t.Parallel()
	tab := startMixedCluster(t).signedIn()

	tab.showsTile("gone", "lost · it is not among this server's simulated nodes · GPUs: unavailable")
	tab.mentions("#totals", "GPUs 4.75 of 7 0.25 free · 1 more in partitions · 1 unavailable · 1 excluded", "Nodes 4 of 6 ready 1 drained · 1 lost", "Jobs 4 running 2 pending · 1 finished")
	tab.shows(".masthead h1, .viewer", "lab | vera (viewer)")

	tab.shows("#queues tbody th", "B batch | research | in partition apart | N nlp | V vision | in partition apart")
	tab.shows("#queues td:nth-child(4)",
		"0.25 +8 borrows 0.25 | 4.5 +1 borrows 1.5 · guarantee 3 | 0 | 4 +1 borrows 2 · guarantee 2 · limit 4 | 0.5 borrows 0.5 | 0 guarantee 1")
	tab.await(`all("#queues tbody tr:first-child td:nth-child(4) .slice").map((e) => e.style.getPropertyValue("--size"))`, "0%,5%,95%")
	tab.await(`all("#queues tbody tr:nth-child(4) td:nth-child(4) .bar [style]").map((e) => e.className + " " + e.style.getPropertyValue("--size"))`,
		"slice 50%,slice borrowed 50%,slice wanted 0%,guarantee 50%,limit 100%")
	tab.activate(".folder", "")
	tab.shows("#queues tbody th", "B batch | research | in partition apart")

	tab.showsTile("a", "ready · GPUs: nlp; nlp; nlp; nlp")
	tab.showsTile("b", "ready · GPUs: 0.25 batch, 0.5 vision; excluded: fell off the bus")
	tab.showsTile("cpu", "ready · 50% of its cores allocated · batch")
	tab.showsTile("drained", "drained · new fans · GPUs: unavailable")
	tab.showsTile("own", "ready · GPUs: free; withheld by limit or reserved")
	tab.shows("[data-node=a] .gpu, [data-node=b] .note", "N | N | N | N | fell off the bus")
	tab.await(`new Set(all("[data-node=a] .slice, [data-node=b] .slice").map((e) => getComputedStyle(e).backgroundColor)).size`, "3")
	tab.mentions("[data-node=cpu] .title, [data-node=drained] .note", "cpu simulated · plain | for ", " · new fans · simulated")
	tab.press("[data-node=a]", "", kb.ArrowRight+kb.Enter)
	tab.mentions("#details", "Node b", "0.25 batch, 0.5 vision GPU-b-0 3 4", "excluded: fell off the bus")
	tab.do(chromedp.KeyEvent(kb.Escape))
	tab.await(`[document.activeElement.dataset.node, all("#details").length]`, "b,0")
	tab.pick("condition", "needs attention")
	tab.shows(listedNodes, "b | drained | gone")
	tab.activate("#nodes .chip", "vision")
	tab.shows(listedNodes, "b")

	tab.shows(listedJobs, "7 huge | 6 tune | 5 crunch | 4 probe | 3 notebook | 2 train")
	tab.mentions("#jobs", "tune python …", "queue limit · queue nlp: needs 1 gpu, 0 left of its limit of 4")
	tab.shows(".reasons .chip", "never fits 1 | queue limit 1")
	tab.pick("queue", "research")
	tab.shows(listedJobs, "6 tune | 3 notebook | 2 train")
	tab.press("[name=user]", "", "ann")
	tab.shows(listedJobs, "6 tune | 2 train")
	tab.activate(".reasons .chip", "queue limit")
	tab.shows(listedJobs, "6 tune")
	tab.do(chromedp.Reload())
	tab.shows(listedJobs+", "+listedNodes, "b | 6 tune")
	tab.activate("[data-node=b]", "")
	tab.activate("#details .link", "Show their jobs")
	tab.shows(listedJobs, "4 probe | 3 notebook")
	tab.shows("#jobs .why", "b (simulated) | b (simulated)")
	tab.activate(listedJobs, "probe")
	tab.mentions("#details", "Job 4", "0.25 gpu", "0 running b (simulated) 0")
	tab.activate("#jobs .chip", "on b")
	tab.activate("#jobs .chip", "Finished")
	tab.shows(listedJobs+", #jobs .why", "1 dropped | cancelled by ada")

	tab.mentions("#history tbody", "1 live", "ada +8 ~0 −0")
	tab.do(chromedp.EmulateViewport(360, 700))
	tab.await(`all("html, main .scrolls").every((e) => e.scrollWidth <= e.clientWidth) && innerWidth`, "360")
}

func TestPageRefreshesInPlaceAndOnlyWhileItIsSeen(t *testing.T) {
	t.Parallel()
	var fleet []schema.Node
	for index := range 70 {
		fleet = append(fleet, gpuNode(schema.NodeName(fmt.Sprintf("n%02d", index)), 1))
	}
	h := start(t, options(t, fleet...))
	h.submit("other", "")
	must(h.trySubmit(slices.Repeat([]api.Submission{h.submission("sweep", `, "resources": {"gpu": 1}`)}, 30)...))(t)
	tab := h.signedIn()
	tab.mentions("#history", "Nothing has been applied yet.")
	tab.shows(".version", "")

	// A link to a name that several jobs share spoils only the panel.
	tab.excuse = []string{"status of 409"}
	tab.value(`location.hash = "job=sweep"`)
	tab.mentions("#details", "30 live jobs are named sweep")
	tab.shows("#freshness", "Live")
	tab.activate("#details .button", "Close")

	tab.value(`all("canvas").map((map) => (map.scrollIntoView(), map.getBoundingClientRect())).map(({x, y}) =>
		all("canvas")[0].dispatchEvent(new MouseEvent("click", {clientX: x + 100, clientY: y + 5})))`)
	tab.shows("#details h2", "Node n01")
	tab.activate("#nodes .button", "Next")
	tab.shows("#nodes .pager span, .tile:last-child strong", "n69 | 61–70 of 70")
	tab.press("[name=text]", "", "SWE")
	tab.shows("#jobs .pager span", "1–25 of 30")

	const view = `[scrollY, document.activeElement.name, document.activeElement.value, getSelection(), all("#details h2")[0].innerText]`
	tab.value(`getSelection().selectAllChildren(all("#jobs code")[3]), scrollTo(0, 200)`)
	tab.await(view, "200,text,SWE,work,Node n01")
	h.submit("sweep", "")
	h.apply(`"cluster": {"name": "renamed"}`)
	tab.shows("#jobs .pager span, #history tbody th", "1–25 of 31 | 1 live")
	tab.await(view, "200,text,SWE,work,Node n01")

	// A tab that opens in front hides the first, and its own refreshes are the clock.
	front := openBrowserTab(tab.ctx, t, tab.origin, chromedp.WithNewWindow(false))
	tab.shows("#freshness", "Paused")
	front.signIn(adminToken)
	front.shows("#freshness", "Live")
	before := tab.asked("/overview")
	eventually(t, "the tab in front has refreshed", func() bool { return front.asked("/overview") >= 2 })
	expect(t, tab.asked("/overview"), before)
	h.submit("sweep", "")
	expect(t, chromedp.Cancel(front.ctx), nil)
	tab.shows("#freshness, #jobs .pager span", "Live | 1–25 of 32")
}

func TestPageKeepsUsersTextAsText(t *testing.T) {
	t.Parallel()
	markup := func(place string) string { return `<img id=injected src=x onerror=alert(1)>&amp;` + place }
	const user = `<b>"x"&amp;`
	node := gpuNode("constructor", 2)
	node.Attributes = schema.Attributes{schema.GPUModelAttribute: markup("model"), schema.AttributeName(markup("name")): markup("value")}
	node.Devices[1].Healthy, node.Devices[1].Reason = false, markup("fault")
	h := start(t, options(t, node)).as(api.AdminRole, user)
	_, request := h.plan(`"queues": {"constructor": {}}`)
	request.Message = markup("message")
	must(h.Apply(t.Context(), request))(t)
	must(h.ReportSync(t.Context(), api.SyncReport{Repo: "repo", Ref: "main", State: api.SyncFetchFailed, Message: markup("sync")}))(t)
	h.submit("toString", `, "command": [`+scriptText(markup("command"))+`, "\u202egpj.exe\u001b[2J"]`)
	must(h.Cancel(t.Context(), h.submit("", "").ID))(t)
	h.drain(api.DrainRequest{Reason: markup("drain")}, node.Name)

	tab := openBrowser(t, h.server.URL())
	tab.signIn(h.Token())
	tab.activate("#jobs .chip", "All")
	tab.mentions(".masthead", user)
	tab.mentions("#problems", markup("sync"))
	tab.mentions("#jobs", markup("command"), `\u202egpj.exe\u001b[2J`, "constructor "+user, "cancelled by "+user)
	tab.mentions("#history", markup("message"), user)
	tab.mentions(".tile", markup("drain"), markup("fault"))
	const injected = `all("#injected, b").length`
	tab.activate(".tile", "")
	tab.mentions("#details", markup("drain")+" · by "+user, markup("fault"), markup("model"), markup("name")+" "+markup("value"))
	tab.await(injected, "0")
	tab.activate(listedJobs, "toString")
	tab.mentions("#details", markup("command"), user)
	tab.await(injected, "0")

	// Anyone can send a link.
	tab.value(`location.hash = new URLSearchParams(["on", "reason", "queue", "tenant", "stage", "jobPage", "job", "before"].map((name) => [name, "../<b>link"]))`)
	tab.mentions("#jobs", "on ../<b>link", "No job passes")
	tab.await(`all("#injected, b, #details, .alarm").length`, "0")

	tab.excuse = []string{"TrustedHTML"}
	tab.await(`(async () => document.body.innerHTML = "<b>")().catch((error) => error.name)`, "TypeError")
}

func TestPageOverTLSAndThroughAStandby(t *testing.T) {
	t.Parallel()
	external, _ := onStockEtcd(t, gpuNode("n1", 1))
	external.TLS.OnLoopback = true
	first, standby := launch(t, external), launch(t, external)
	_, fingerprint := standby.server.CA()
	key := base64.StdEncoding.EncodeToString(must(hex.DecodeString(string(fingerprint)))(t))
	balancer := newWire(t)
	balancer.leadTo(standby.server)
	tab := openBrowser(t, "https://"+balancer.address, chromedp.Flag("ignore-certificate-errors-spki-list", key))
	tab.excuse = []string{"status of 401", "status of 403", "status of 503", "net::ERR_"}
	expect(t, standby.leads(), false)

	for token, refusal := range map[api.Token]string{
		api.NewToken(): "does not accept this token", "“two words”": "one word", first.as(api.JoinRole, "rack").Token(): "has the role join",
	} {
		tab.signIn(token)
		tab.mentions("[role=alert]", refusal)
	}
	tab.signIn(" " + first.as(api.UserRole, "ann").Token() + " ")
	tab.shows(".viewer, "+listedNodes, "ann (user) | n1")
	const kept = `[sessionStorage.length, localStorage.length, document.cookie, location.search + location.hash, all(".tile").length]`
	tab.await(kept, "1,0,,,1")
	first.revoke("ann")
	tab.mentions("[role=alert]", "revoked")
	tab.await(kept, "0,0,,,0")

	tab.signIn(first.as(api.ViewerRole, "vera").Token())
	tab.shows("#freshness", "Live")
	expect(t, standby.server.Close(), nil)
	tab.mentions("[role=alert]", "This is the cluster as of")
	tab.shows("#freshness, "+listedNodes, "Stale | n1")
	balancer.leadTo(first.server)
	tab.shows("#freshness, [role=alert]", "Live")
	tab.activate(".button", "Sign out")
	tab.await(kept, "0,0,,,0")
}

func TestPageCountsTheDeclaredJobsThatHaveDrifted(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 0)))
	h.apply(`"jobs": {"web": {"command": ["serve"], "restart": "always"}}`)
	must(h.Cancel(t.Context(), h.job("web").ID))(t)
	h.signedIn().mentions("#totals", "1 finished · 1 drifted")
}
