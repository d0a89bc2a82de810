//go:build linux && cgo && interop

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
)

// runCell does what a browser does: it starts a kernel over HTTP, and runs a cell over a WebSocket.
const runCell = `
import json, sys, urllib.request, websocket
address, headers = sys.argv[1], {"Authorization": "token secret"}
kernel = json.load(urllib.request.urlopen(urllib.request.Request(f"http://{address}/api/kernels", b"{}", headers)))
channels = websocket.create_connection(f"ws://{address}/api/kernels/{kernel['id']}/channels", header=headers, timeout=120)
channels.send(json.dumps({
    "channel": "shell", "parent_header": {}, "metadata": {},
    "header": {"msg_id": "1", "msg_type": "execute_request", "session": "test", "username": "", "version": "5.3"},
    "content": {"code": "import os; print('job', os.environ['CLUSTERCTL_JOB'], 6 * 7)", "silent": False},
}))
while (message := json.loads(channels.recv()))["msg_type"] != "stream":
    pass
print(message["content"]["text"])
`

func TestInteropANotebookRunsACellThroughForward(t *testing.T) {
	programs := filepath.Join(os.Getenv("NOTEBOOK"), "bin")
	if _, err := exec.LookPath(filepath.Join(programs, "jupyter-server")); err != nil {
		storetest.Lacks(t, "Jupyter in the environment that $NOTEBOOK names")
	}
	c := newCluster(t)
	c.startServer("--tls")
	c.startAgent("only")
	c.run("submit", "--name", "notebook", "--port", ownPort("http"), "--env", "HOME="+c.folder, "--env", "PATH="+programs+":/usr/bin:/bin", "--",
		"jupyter-server", "--allow-root", "--ip=127.0.0.1", "--port=$(CLUSTERCTL_PORT_HTTP)", "--IdentityProvider.token=secret")
	c.startForward("notebook", "http")
	output, err := exec.Command(filepath.Join(programs, "python"), "-c", runCell, c.forwardedAddress()).CombinedOutput()
	if err != nil || strings.TrimSpace(string(output)) != "job notebook 42" {
		t.Fatalf("the cell gave %v:\n%s\n%s", err, output, c.run("logs", "notebook"))
	}
}
