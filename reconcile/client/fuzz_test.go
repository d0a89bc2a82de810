package client

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// FuzzServerList sends nothing. It checks where a request would go.
func FuzzServerList(f *testing.F) {
	f.Add("https://a:7640/, http://[::1]:7640,,https://a:7640", "train")
	f.Add("http://localhost.example.com", "../tokens")
	f.Add("https://a/below", "a?b#c")
	f.Add("http://127.0.0.1@a", "")
	f.Fuzz(func(t *testing.T, list, name string) {
		parsed, err := newServers(Options{Server: list})
		if err != nil {
			return
		}
		for _, server := range parsed.urls {
			request, err := Request{Route: api.JobRoute, Name: name}.encode(t.Context(), server)
			if err != nil {
				continue
			}
			target := request.URL
			address, _ := netip.ParseAddr(target.Hostname())
			if target.Scheme != "https" && !address.IsLoopback() && !strings.EqualFold(target.Hostname(), "localhost") {
				t.Errorf("the token would go to %s unencrypted", target)
			}
			if target.Hostname() != server.Hostname() || target.User != nil || target.RawQuery != "" || !strings.HasSuffix(target.Path, "/v1/jobs/"+name) {
				t.Errorf("the job %q of %s is asked for at %s", name, server, target)
			}
		}
	})
}

func FuzzCheckToken(f *testing.F) {
	for _, seed := range []string{"cctl_A." + strings.Repeat("0f", 32), "a." + strings.Repeat("0f", 32) + api.OrSystem, "a.0f", "a\r\nb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		if checkToken(api.Token(token)) != nil {
			return
		}
		var header strings.Builder
		if err := (http.Header{"A": {token}}).Write(&header); err != nil || header.String() != "A: "+token+"\r\n" {
			t.Errorf("%q is sent as %q", token, &header)
		}
		if _, fingerprint := api.Token(token).Split(); fingerprint != "" && len(strings.TrimSuffix(string(fingerprint), api.OrSystem)) != 64 {
			t.Errorf("%q passes for a fingerprint", fingerprint)
		}
	})
}
