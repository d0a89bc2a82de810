// Package web is the page: its files, and the compact answers that they ask for. Those answers only
// read, are no part of the API, and change with the page. To cancel a job, the page calls the API.
package web

import (
	"embed"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// The routes. The first two hold nothing of the cluster, since a browser sends them no token.
const (
	PageRoute api.Route = "GET /{$}"
	FileRoute api.Route = "GET " + filesPath + "{file}"
	// OverviewRoute answers with all but the jobs and the history.
	OverviewRoute api.Route = "GET /ui/data/overview"
	// JobsRoute takes the parameters of a Filter, and answers with a JobPage.
	JobsRoute api.Route = "GET /ui/data/jobs"
	// JobRoute answers with a Job.
	JobRoute api.Route = "GET /ui/data/jobs/{job}"
	// VersionRoute answers with the Changes that made a version.
	VersionRoute api.Route = "GET /ui/data/versions/{version}"
)

const filesPath = "/ui/static/"

// policy allows the page's own files and calls. Trusted Types make any use of text as markup an error.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed static
var static embed.FS

// IsStatic reports whether a path is that of PageRoute or FileRoute.
func IsStatic(path string) bool { return path == "/" || strings.HasPrefix(path, filesPath) }

// SendPage answers with the page itself.
func SendPage(writer http.ResponseWriter) { sendFile(writer, "index.html", "text/html") }

// SendFile answers with a file that the page loads. If there is none of that name, it sends nothing.
func SendFile(writer http.ResponseWriter, name string) (found bool) {
	// The system's own table of types may be wrong, and a browser runs no script of a wrong type.
	kind, isKnown := map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}[path.Ext(name)]
	return isKnown && sendFile(writer, name, kind)
}

func sendFile(writer http.ResponseWriter, name, kind string) bool {
	content, err := static.ReadFile("static/" + name)
	if err == nil {
		send(writer, kind+"; charset=utf-8", content)
	}
	return err == nil
}

func send(writer http.ResponseWriter, kind string, content []byte) {
	header := writer.Header()
	header.Set("Content-Type", kind)
	header.Set("Content-Length", strconv.Itoa(len(content)))
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	_, _ = writer.Write(content) // It fails only for a caller that has gone.
}
