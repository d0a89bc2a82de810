package server

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// scraped is the text of /metrics.
type scraped string

// ask sends a request as a program that is not the client does.
func (h *harness) ask(method, path string, token api.Token, encodings string) (status int, header http.Header, body string) {
	h.t.Helper()
	request := must(http.NewRequestWithContext(h.t.Context(), method, h.server.URL()+path, nil))(h.t)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+string(token))
	}
	if encodings != "" {
		request.Header.Set("Accept-Encoding", encodings)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, response.Header, string(must(io.ReadAll(response.Body))(h.t))
}

// tryScrape returns "" unless the server answers.
func (h *harness) tryScrape() scraped {
	h.t.Helper()
	if status, _, body := h.ask(http.MethodGet, "/metrics", h.Token(), ""); status == http.StatusOK {
		return scraped(body)
	}
	return ""
}

func (h *harness) scrape() scraped {
	h.t.Helper()
	status, _, body := h.ask(http.MethodGet, "/metrics", h.Token(), "")
	if status != http.StatusOK {
		h.t.Fatalf("status %d: %s", status, body)
	}
	return scraped(body)
}

// sum adds up the series of a metric that have some labels, as in "jobs queue=a state=pending".
func (s scraped) sum(selector string) (sum float64, series int) {
	words := strings.Fields(selector)
	for line := range strings.Lines(string(s)) {
		rest, matches := strings.CutPrefix(line, "clusterctl_"+words[0])
		matches = matches && (rest[0] == '{' || rest[0] == ' ')
		for _, pair := range words[1:] {
			name, value, _ := strings.Cut(pair, "=")
			matches = matches && strings.Contains(strings.Replace(rest, "{", ",", 1), fmt.Sprintf(",%s=%q", name, value))
		}
		if matches {
			value, _ := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndex(rest, " "):]), 64)
			sum, series = sum+value, series+1
		}
	}
	return sum, series
}

// noSeries is the sum of a selector that must match nothing.
const noSeries = -1

func (s scraped) expect(t *testing.T, sums map[string]float64) {
	t.Helper()
	for selector, want := range sums {
		got, series := s.sum(selector)
		if series == 0 {
			got = noSeries
		}
		if got != want {
			t.Errorf("%s is %v in %d series, want %v", selector, got, series, want)
		}
	}
}
