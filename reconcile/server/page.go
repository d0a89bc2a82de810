package server

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/web"
	"github.com/clusterctl/clusterctl/schema"
)

// isForPageFile tells a request that every server answers itself, to anyone and with no leader.
func isForPageFile(request *http.Request) bool {
	return (request.Method == http.MethodGet || request.Method == http.MethodHead) && web.IsStatic(request.URL.Path)
}

func sendWebPage(c *call) ([]byte, error) {
	web.SendPage(c.writer)
	return nil, errAnswered
}

func sendWebFile(c *call) ([]byte, error) {
	if !web.SendFile(c.writer, c.PathValue("file")) {
		return nil, api.Errorf(api.NotFound, "the web page has no file %.300q", c.PathValue("file"))
	}
	return nil, errAnswered
}

func sendOverview(c *call) (struct{}, error) {
	snapshot, err := c.server.page.Fresh(c.Context(), c.leader)
	if err != nil {
		return struct{}{}, err
	}
	snapshot.Overview.Send(c.writer, c.Request, "application/json")
	return struct{}{}, errAnswered
}

func listPageJobs(c *call) (web.JobPage, error) {
	page, pageErr := c.number("page", 31)
	mine, mineErr := c.flag("mine")
	if err := cmp.Or(pageErr, mineErr); err != nil {
		return web.JobPage{}, err
	}
	filter := web.Filter{
		Stage: web.Stage(c.query.Get("stage")), Queue: schema.QueueName(c.query.Get("queue")), User: schema.UserName(c.query.Get("user")),
		Reason: schema.ReasonCode(c.query.Get("reason")), Node: schema.NodeName(c.query.Get("node")), Text: c.query.Get("text"), Mine: mine, Page: int(page),
	}
	if !filter.Stage.Valid() {
		return web.JobPage{}, api.Errorf(api.Invalid, "jobs have no stage %.40q", filter.Stage)
	}
	snapshot, err := c.server.page.Latest(c.Context(), c.leader)
	if err != nil {
		return web.JobPage{}, err
	}
	return snapshot.Jobs(c.Context(), c.caller, filter)
}

func getPageJob(c *call) (web.Job, error) {
	panel, err := c.leader.JobPanel(c.Context(), c.caller, c.PathValue("job"))
	return web.DetailedJob(c.caller, panel), err
}

func getPageVersion(c *call) (web.Changes, error) {
	number, err := strconv.ParseUint(c.PathValue("version"), 10, 63)
	if err != nil || number == 0 {
		return web.Changes{}, api.Errorf(api.Invalid, "a version is a whole number from 1, not %.40q", c.PathValue("version"))
	}
	return c.server.page.Changes(c.Context(), c.leader, c.caller, schema.Version(number))
}
