//go:build linux

package boot

import "testing"

// A container under systemd has a task's limits and device rules, and outlives its agent.
func (h *host) images(t *testing.T) {
	const image = "--image oci:/srv/clone/image"
	h.ann.want(t, "clusterctl run "+image+" --device example.com/card=1 --mount /opt/cards -- sh -c 'ls /in-the-image; id -un; sh cards.sh'",
		"/in-the-image", "ann", "EPERM open")
	h.ann.run(t, "clusterctl submit --name boxed-hog --memory 32MiB "+image+" -- dd if=/dev/zero of=/dev/shm/big bs=1M count=64")
	wantOutOfMemory(t, h.awaitEnd(t, "boxed-hog"), "32MiB")

	h.startWaiter(t, "boxed", image)
	h.root.run(t, "systemctl kill --signal KILL clusterctl-agent; systemctl restart clusterctl-agent")
	sameGroup := " -- sh -c 'ls /in-the-image; cmp /proc/self/cgroup /proc/$(cat boxed.starts)/cgroup'"
	h.ann.want(t, "clusterctl exec boxed"+sameGroup, "/in-the-image")
	h.ann.want(t, "clusterctl exec boxed "+image+sameGroup, "/in-the-image")
	h.finishWaiter(t, "boxed")
	h.root.await(t, `! grep overlay /proc/mounts && test -z "$(find /dev/shm -name 'clusterctl-*')"`)
}
