package server

import (
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/certs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/metrics"
)

// sendMetrics only checks the token of a scrape that a standby has forwarded. The standby then
// answers for itself, so that a Prometheus that scrapes every server sees the cluster once.
func sendMetrics(c *call) ([]byte, error) {
	if c.URL.RawQuery != "" {
		return nil, refuse(api.Invalid, "this route has no parameters")
	}
	if certs.IsPeer(c.TLS) {
		c.writer.WriteHeader(http.StatusNoContent)
		return nil, errAnswered
	}
	page, err := c.leader.Metrics(c.Context())
	if err != nil {
		return nil, err
	}
	writeMetrics(c.writer, c.Request, page)
	return nil, errAnswered
}

// isLeaveToScrape reports whether a forwarded request is a scrape whose token the leader has accepted.
func isLeaveToScrape(request *http.Request, response *http.Response) bool {
	return response.StatusCode == http.StatusNoContent && isFor(request, api.MetricsRoute)
}

func (s *Server) sendStandbyMetrics(writer http.ResponseWriter, request *http.Request) {
	page, err := metrics.Render(metrics.Server{})
	if err != nil {
		s.respond(writer, nil, err)
		return
	}
	writeMetrics(writer, request, page)
}

// writeMetrics ignores errors, which come only from a caller that has gone or has lost its token.
func writeMetrics(writer http.ResponseWriter, request *http.Request, page metrics.Page) {
	header := writer.Header()
	header.Set("Content-Type", metrics.ContentType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if !takesGzip(request) {
		_ = page.WriteText(writer)
		return
	}
	header.Set("Content-Encoding", "gzip")
	_, _ = writer.Write(page)
}

func takesGzip(request *http.Request) bool {
	for offer := range strings.SplitSeq(request.Header.Get("Accept-Encoding"), ",") {
		if coding, parameters, _ := mime.ParseMediaType(offer); coding == "gzip" {
			weight, err := strconv.ParseFloat(parameters["q"], 64)
			return err != nil || weight > 0
		}
	}
	return false
}
