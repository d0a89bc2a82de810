//go:build linux

package imagetest

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/clusterctl/clusterctl/schema"
)

// Password is that of the one user of a private registry.
const Password = "open-sesame"

// Registry is Debian's docker-registry, behind a proxy on loopback that can count requests and disturb them.
type Registry struct {
	t testing.TB
	// Host is the proxy's, which speaks plain HTTP.
	Host string

	mutex     sync.Mutex
	downloads map[string]int
	meddler   Meddler
}

// Meddler answers a request in the registry's place, or passes it on.
type Meddler func(answer http.ResponseWriter, request *http.Request, registry http.Handler)

// StartRegistry runs one until the test ends. A private one needs the Password.
func StartRegistry(t testing.TB, isPrivate bool) *Registry {
	t.Helper()
	Run(t, "docker-registry", "--version")
	dir := SharedDir(t)
	socket := filepath.Join(dir, "socket")
	config := fmt.Sprintf("version: 0.1\nlog: {level: error}\nstorage: {filesystem: {rootdirectory: %s}}\nhttp: {net: unix, addr: %s}\n", dir, socket)
	if isPrivate {
		hash, err := bcrypt.GenerateFromPassword([]byte(Password), bcrypt.MinCost)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, "htpasswd"), append([]byte("ann:"), hash...), 0o600))
		config += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %s/htpasswd}}\n", dir)
	}
	check(t, os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600))
	daemon := exec.Command("docker-registry", "serve", filepath.Join(dir, "config.yml"))
	daemon.Env = []string{"OTEL_TRACES_EXPORTER=none"}
	daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var complaints strings.Builder
	daemon.Stderr = &complaints
	check(t, daemon.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = daemon.Wait()
	}()
	t.Cleanup(func() {
		_ = daemon.Process.Kill()
		<-ended
	})
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	for {
		connection, err := dial(t.Context(), "", "")
		if err == nil {
			check(t, connection.Close())
			break
		}
		select {
		case <-ended:
			t.Fatalf("the registry has ended: %s", &complaints)
		case <-time.After(10 * time.Millisecond):
		}
	}
	r := &Registry{t: t, downloads: map[string]int{}}
	proxy := httptest.NewServer(r.handler(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme, request.Out.URL.Host = "http", "registry"
		},
		Transport:    &http.Transport{DialContext: dial},
		ErrorHandler: func(answer http.ResponseWriter, _ *http.Request, _ error) { answer.WriteHeader(http.StatusBadGateway) },
	}))
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	r.Host = proxy.Listener.Addr().String()
	return r
}

// IsDownload reports whether a request fetches a layer or an image's configuration.
func IsDownload(request *http.Request) bool {
	return request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/blobs/sha256:")
}

func (r *Registry) handler(registry http.Handler) http.HandlerFunc {
	return func(answer http.ResponseWriter, request *http.Request) {
		r.mutex.Lock()
		meddler := r.meddler
		if IsDownload(request) {
			r.downloads[filepath.Base(request.URL.Path)]++
		}
		r.mutex.Unlock()
		if meddler == nil {
			registry.ServeHTTP(answer, request)
		} else {
			meddler(answer, request, registry)
		}
	}
}

// Meddle has all later requests go through a function, or with nil straight to the registry.
func (r *Registry) Meddle(meddler Meddler) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.meddler = meddler
}

// MeddleWithLayer has a function answer for one layer, given its true content.
func (r *Registry) MeddleWithLayer(layer schema.Digest, send func(answer http.ResponseWriter, request *http.Request, content []byte)) {
	r.Meddle(func(answer http.ResponseWriter, request *http.Request, registry http.Handler) {
		if !IsDownload(request) || !strings.HasSuffix(request.URL.Path, string(layer)) {
			registry.ServeHTTP(answer, request)
			return
		}
		recorded := httptest.NewRecorder()
		registry.ServeHTTP(recorded, request)
		answer.Header().Set("Content-Length", fmt.Sprint(recorded.Body.Len()))
		send(answer, request, recorded.Body.Bytes())
	})
}

// StallLayer sends half of a layer, and the rest once resume is closed.
func (r *Registry) StallLayer(layer schema.Digest, resume <-chan struct{}) {
	r.MeddleWithLayer(layer, func(answer http.ResponseWriter, request *http.Request, content []byte) {
		_, _ = answer.Write(content[:len(content)/2])
		_ = http.NewResponseController(answer).Flush()
		select {
		case <-resume:
			_, _ = answer.Write(content[len(content)/2:])
		case <-request.Context().Done():
		}
	})
}

// Downloads counts the requests for a layer.
func (r *Registry) Downloads(layer schema.Digest) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.downloads[string(layer)]
}

// Push stores an image under a name such as "train:v1". The flags are for `skopeo copy`.
func (r *Registry) Push(image Image, name string, flags ...string) schema.ImageRef {
	r.t.Helper()
	ref := r.Host + "/" + name
	skopeoCopy(r.t, append(flags, "--dest-tls-verify=false", "--dest-creds=ann:"+Password, string(image.Ref()), "docker://"+ref)...)
	return schema.ImageRef(ref)
}

// Inspect returns the digest of an image in the registry, and those of its layers.
func (r *Registry) Inspect(ref schema.ImageRef) (image schema.Digest, layers []schema.Digest) {
	r.t.Helper()
	words := strings.Fields(Run(r.t, "skopeo", "inspect", "--tls-verify=false", "--creds=ann:"+Password,
		"--format={{.Digest}} {{range .Layers}}{{.}} {{end}}", "docker://"+string(ref)))
	for _, word := range words[1:] {
		layers = append(layers, schema.Digest(word))
	}
	return schema.Digest(words[0]), layers
}

// Login returns a file like Docker's config.json, with a password for the registry.
func (r *Registry) Login(password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.Host, base64.StdEncoding.EncodeToString([]byte("ann:"+password)))
}
