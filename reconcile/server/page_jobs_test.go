package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func (b *browserTab) open(kind, name string) {
	b.t.Helper()
	b.value(`location.hash = ` + scriptText(kind+"="+name))
	b.mentions("#details h2", name)
}

// switchTo signs in with another token.
func (b *browserTab) switchTo(other *harness) {
	b.t.Helper()
	b.activate(".button", "Sign out")
	b.signIn(other.Token())
	b.shows("#freshness", "Live")
}

// serveOutput answers the requests for output until the test ends. A request's offset is a position in what write returns.
func (a *agent) serveOutput(write func(task int) string) {
	ctx := a.t.Context()
	go func() {
		for ctx.Err() == nil { // The page asks again for what fails.
			requests, _ := client.Call[[]protocol.LogRequest](ctx, a.Client, client.Request{Route: protocol.LogRequestsRoute, Name: string(a.name)})
			for _, request := range requests {
				text := write(request.Attempt.Task)
				page := api.LogPage{NextOffset: min(int64(len(text)), request.Offset+16)}
				if data := text[request.Offset:page.NextOffset]; data != "" {
					page.Chunks = []api.LogChunk{{Stream: api.Stdout, Data: []byte(data)}}
				}
				answer := protocol.LogAnswer{ID: request.ID, Page: page}
				_, _ = client.Call[struct{}](ctx, a.Client, client.Request{Route: protocol.LogAnswerRoute, Name: string(a.name), Body: answer})
			}
		}
	}()
}

func TestPageFindsJobsAndSaysWhereAndWhenTheyRun(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 4), gpuNode("n2", 4), gpuNode("n3", 4)))
	h.submit("packed", `, "replicas": 4, "resources": {"gpu": 1}, "time_limit": "3h"`)
	h.submit("spread", `, "replicas": 2, "resources": {"gpu": 4}, "time_limit": "5h"`)
	h.submit("first", `, "user": "carol", "resources": {"gpu": 4}, "time_limit": "1h"`)
	h.submit("second", `, "user": "caro", "resources": {"gpu": 4}, "time_limit": "1h"`)
	h.submit("five", `, "resources": {"gpu": 4}`)
	must(h.Cancel(t.Context(), h.submit("dropped", `, "resources": {"gpu": 4}`).ID))(t)
	must(h.trySubmit(slices.Repeat([]api.Submission{h.submission("sweep-56", `, "resources": {"gpu": 4}`)}, 30)...))(t)
	tab := h.signedIn()

	tab.activate("#jobs .chip", "Running")
	tab.shows("#jobs .why", "n2 (simulated) and 1 more node | n1 (simulated)")
	tab.activate("#jobs .chip", "Live")
	tab.press("[name=text]", "", "5")
	tab.shows("#jobs tr:first-child th .link, #jobs .pager span", "5 five | 1–25 of 31")
	tab.press("[name=text]", "", "6")
	tab.shows("#named th .link", "6 dropped")

	tab.value(`location.hash = ""`)
	tab.press("[name=user]", "", "Car")
	tab.shows(listedJobs, "4 second | 3 first")
	tab.activate(listedJobs, "second")
	tab.mentions("#outlook", "In line 2 of 33 waiting jobs in its queue", "Start in about 4 h, at ")
	expect(t, tab.asked("/explain"), 1)
	tab.activate("#details .button", "Close")

	tab.value(`location.hash = "stage=all"`)
	tab.activate(".reasons .chip", "resources")
	tab.mentions(".stages", "Finished 1")
	tab.activate("#jobs .chip", "Finished")
	tab.shows(listedJobs, "6 dropped")
	tab.mentions("#recent", "the recent ones")

	tab.switchTo(h.as(api.UserRole, "caro"))
	tab.activate(".masthead .button", "My jobs")
	tab.shows(listedJobs, "4 second")
}

func TestPageListsFailuresFirstAndFollowsOnesOwnOutput(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	machine := gpuNode("n1", 0)
	machine.Features = schema.Features()
	node := h.join(machine)
	job := h.submit("wide", `, "user": "ann", "replicas": 150, "gang": false, "resources": {"cpu": 0.1, "memory": 1000}`)
	var reports []protocol.AttemptReport
	for task := range 149 {
		code := map[int]int{120: 3, 140: 4}[task]
		reports = append(reports, exited(schema.AttemptID{Job: job.ID, Task: task, Number: 1}, schema.ExitOwn, code))
	}
	node.sync(append(reports, running(schema.AttemptID{Job: job.ID, Task: 149, Number: 1}))...)
	more := make(chan struct{})
	node.serveOutput(func(task int) string {
		text := fmt.Sprintf("task %d says: é<b>\n\x1b[31m10%%\r99%%\x1b[0m\n\u202eend\n", task) // A page ends within the é.
		select {
		case <-more:
			return text + "and more\n"
		default:
			return text
		}
	})

	tab := h.signedIn()
	tab.open("job", "1")
	tab.shows("#details tr:nth-child(-n+4) td:first-child", "120 | 140 | 149 | 0")
	tab.mentions("#details", "2 failed · 1 running · 147 succeeded", "exit code 3", "100 of 150")
	tab.shows("#output, #cancel", "")
	tab.switchTo(h.as(api.UserRole, "bob"))
	tab.mentions("#details", "exit code 3")
	expect(t, strings.Contains(tab.value(textsOf("#details .link, #cancel")), "output"), false)
	tab.switchTo(h)
	tab.mentions("#details", "Show the end of its output")
	expect(t, tab.asked("/logs"), 0)

	tab.switchTo(h.as(api.UserRole, "ann"))
	tab.shows("#output, .output", `Output of task 120 | task 120 says: é<b> 99% \u202eend`)
	tab.activate("#details tr:nth-child(3) .link", "output")
	tab.shows("#output, .output", `Output of task 149 | task 149 says: é<b> 99% \u202eend`)
	close(more)
	tab.shows(".output", `task 149 says: é<b> 99% \u202eend and more`)
	expect(t, tab.asked("&tail=100"), 2)

	tab.excuse = []string{"status of 400"}
	h.join(gpuNode("older", 1))
	h.submit("", `, "user": "ann", "resources": {"gpu": 1}`)
	tab.open("job", "2")
	tab.mentions("#details", "too old to send just the end")
}

func TestPageCancelsForThoseWhoMayAndOnlyOnceTheyConfirm(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 0)))
	const queues = `"queues": {"team": {}}`
	h.apply(`"queues": {"team": {"admins": ["lea"]}}`)
	h.submit("train", `, "user": "ann"`)
	h.submit("tune", `, "user": "ann"`)
	for _, caller := range []struct {
		role api.Role
		name schema.UserName
		may  bool
	}{{api.UserRole, "ann", true}, {api.UserRole, "lea", true}, {api.OperatorRole, "olga", true}, {api.UserRole, "bob", false}, {api.ViewerRole, "ann", false}} {
		answer := must(h.raw("GET /ui/data/jobs/1", string(h.as(caller.role, caller.name).Token()), nil))(t)
		if strings.Contains(answer, `"may_cancel":true`) != caller.may {
			t.Errorf("%+v gets %s", caller, answer)
		}
	}

	tab := h.signedIn()
	tab.switchTo(h.as(api.UserRole, "lea"))
	tab.open("job", "1")
	tab.activate("#cancel", "")
	tab.mentions(".question", "Cancel ann's job 1 train? That stops 1 task.")
	tab.do(chromedp.KeyEvent("\r")) // A second Enter keeps the job.
	tab.shows("#cancel, .question", "Cancel job…")
	tab.activate("#cancel", "")
	tab.open("job", "2")
	tab.mentions("#details", "tune")
	tab.shows("#cancel, .question", "Cancel job…")
	expect(t, tab.asked("/cancel"), 1) // That is cancel.js.

	tab.activate("#cancel", "")
	tab.activate(".question .button", "Cancel job 2")
	tab.mentions("#details", "cancelled by lea, an admin of queue team")
	tab.shows("#cancel, .question", "")
	expect(t, h.states(), []string{"1 train running", "2 tune cancelled"})

	// The right is gone by the time of the click. The page says so, and stays signed in.
	tab.excuse = []string{"status of 403"}
	tab.open("job", "1")
	tab.activate("#cancel", "")
	tab.value(`window.confirmation = all(".question .primary")[0]`)
	h.apply(queues)
	tab.value(`confirmation.click()`)
	tab.mentions("#details", "Not cancelled: job train is not lea's")
	tab.shows("#freshness", "Live")
	expect(t, h.job("1").State, schema.JobRunning)
}

// Another site can make a browser send cookies and forms, but no Authorization header unless the server allows that.
func TestAnotherSiteCannotCancelAJob(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 0)))
	h.submit("train", "")
	token := string(h.as(api.OperatorRole, "olga").Token())
	for _, method := range []string{http.MethodOptions, http.MethodPost} {
		request := must(http.NewRequestWithContext(t.Context(), method, h.server.URL()+"/v1/jobs/1/cancel", strings.NewReader("token="+token)))(t)
		request.Header.Set("Origin", "https://elsewhere.example")
		request.Header.Set("Access-Control-Request-Headers", "authorization")
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Cookie", "clusterctl-token="+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, response.Body.Close(), nil)
		expect(t, response.StatusCode, http.StatusUnauthorized)
		expect(t, response.Header.Get("Access-Control-Allow-Origin"), "")
	}
	expect(t, h.job("1").State, schema.JobRunning)
}
