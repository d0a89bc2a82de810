//go:build linux

package agent

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// hostsLink is in an attempt's directory, which its user cannot enter, and names its hosts file.
const hostsLink = "hosts"

// addHosts tells a task where its job's tasks are: in a file, and in a variable if they fit in one.
func (a *agent) addHosts(attempt *attempt, assignment *protocol.Assignment) error {
	hosts := assignment.Gang.Hosts
	path := filepath.Join(a.WorkDir, fmt.Sprintf(".clusterctl-%s-%s.hosts", attempt.id, rand.Text()))
	// The link comes first, so that no crash leaves a file that nothing names.
	if err := os.Symlink(path, filepath.Join(attempt.dir, hostsLink)); err != nil {
		return err
	}
	assignment.Variables["CLUSTERCTL_HOSTS_FILE"] = path
	if list := strings.Join(hosts, ","); len(list) <= protocol.MaxHostsBytes {
		assignment.Variables["CLUSTERCTL_HOSTS"] = list
	}
	maps.Copy(assignment.Variables, assignment.Gang.Variables)
	err := createReadable(path, strings.Join(hosts, "\n")+"\n")
	if err == nil && len(assignment.Gang.Nodes) > 0 {
		return addMPI(assignment, path+mpiSuffix)
	}
	return err
}

// createReadable writes a new file that every user can read, whatever the agent's umask.
func createReadable(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Chmod(0o644), file.Close())
}

// hostsFilesIn returns those that addHosts has made for the attempt in dir.
func hostsFilesIn(dir string) []string {
	path, err := os.Readlink(filepath.Join(dir, hostsLink))
	if err != nil {
		return nil
	}
	if _, err := os.Stat(path + mpiSuffix); err != nil {
		return []string{path}
	}
	return []string{path, path + mpiSuffix}
}

func (t *attempt) removeHosts() {
	if files := hostsFilesIn(t.dir); files != nil {
		for _, file := range append(files, filepath.Join(t.dir, hostsLink)) {
			_ = os.Remove(file)
		}
	}
}

// masterPorts holds each schema.Port that a running attempt was given by addMasterPort. A task binds
// its port seconds later, or never, and until then the kernel would offer it again. Ports are the
// machine's, so this is no one agent's.
var masterPorts sync.Map

// addMasterPort gives a job of one task a free port, which it has until release is called. Most
// tasks never use it, so they start also when there is none.
func addMasterPort(assignment *protocol.Assignment) (release func()) {
	for range 16 {
		port, err := findFreePort()
		if err != nil {
			break
		}
		if slices.ContainsFunc(assignment.Ports, func(span schema.PortSpan) bool { return span.First <= port && port <= span.Last }) {
			continue
		}
		if _, isTaken := masterPorts.LoadOrStore(port, true); !isTaken {
			number := strconv.Itoa(int(port))
			assignment.Defaults["MASTER_PORT"], assignment.Defaults["PET_MASTER_PORT"] = number, number
			return func() { masterPorts.Delete(port) }
		}
	}
	return func() {}
}

// findFreePort asks the kernel for one of its ephemeral ports, and never listens on it.
func findFreePort() (schema.Port, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(socket) }()
	if err := unix.Bind(socket, &unix.SockaddrInet4{}); err != nil {
		return 0, err
	}
	address, err := unix.Getsockname(socket)
	if err != nil {
		return 0, err
	}
	return schema.Port(address.(*unix.SockaddrInet4).Port), nil
}
