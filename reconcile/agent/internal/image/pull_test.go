//go:build linux

package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/internal/imagetest"
	"github.com/clusterctl/clusterctl/schema"
)

func down(answer http.ResponseWriter, _ *http.Request, _ http.Handler) {
	answer.WriteHeader(http.StatusServiceUnavailable)
}

func TestALayerIsFetchedOnceForANode(t *testing.T) {
	t.Parallel()
	registry, base := imagetest.StartRegistry(t, false), imagetest.New(t).Add(file{Name: "base", Content: noise(1 << 20)})
	refs := []schema.ImageRef{registry.Push(base, "base:v1"), registry.Push(base.Copy().Add(file{Name: "more"}), "derived:v1")}
	_, layers := registry.Inspect(refs[0])
	n := openNode(t, Options{}, registry)
	var pulls sync.WaitGroup
	for index := range 8 {
		user := newUser(t, "user", 2000+index/2)
		pulls.Go(func() {
			if pulled, err := n.tryPull(refs[index%2], user); err != nil || len(pulled.read("base")) != 1<<20 {
				t.Errorf("pull %d: %v", index, err)
			}
		})
	}
	pulls.Wait()
	if count := registry.Downloads(layers[0]); count != 1 || n.count(layersFolder) != 2 {
		t.Errorf("the base was fetched %d times, and the node has %d layers", count, n.count(layersFolder))
	}
}

func TestTheCacheGivesNoOneAnothersPrivateImage(t *testing.T) {
	t.Parallel()
	private, image := imagetest.StartRegistry(t, true), imagetest.New(t).Add(file{Name: "weights", Content: noise(1000)})
	ref := private.Push(image, "model:v1")
	digest, layers := private.Inspect(ref)
	pinned := ref + "@" + schema.ImageRef(digest)
	public := imagetest.StartRegistry(t, false)
	options := Options{Dir: t.TempDir(), Timeout: 2 * time.Second}
	n, ann, bob := openNode(t, options, private, public), newUser(t, "ann", 1234), newUser(t, "bob", 1235)
	logIn(t, ann, private.Login(imagetest.Password))
	n.options.Timeout = time.Minute
	n.pull(ref, ann)
	n.wantRefusal(ref, bob, "bob has no credentials")
	n.wantRefusal(pinned, bob, "bob has no credentials")
	logIn(t, bob, private.Login("guess"))
	n.wantRefusal(pinned, bob, "bob's credentials are wrong")

	// Bob's own layout and registry name Ann's layer, and cannot deliver it.
	forged := image.Copy()
	must(t, os.WriteFile(forged.Dir+"/blobs/sha256/"+layers[0].Hex(), []byte("forged"), 0o644))
	n.wantRefusal(forged.Ref(), bob, "is damaged")
	claimed := public.Push(image, "claimed:v1")
	public.MeddleWithLayer(layers[0], func(answer http.ResponseWriter, _ *http.Request, content []byte) {
		_, _ = answer.Write(make([]byte, len(content)))
	})
	n.wantRefusal(claimed, bob, "is damaged")

	// Files are opened with his rights, also behind a link.
	secret := image.Ref()
	must(t, os.Chmod(image.Dir, 0o700))
	n.wantRefusal(secret, bob, "as bob: permission denied")
	must(t, os.Chmod(ann.Home, 0o700))
	must(t, os.Chown(ann.Home, ann.UID, ann.GID))
	must(t, os.Remove(bob.Home+"/.docker/config.json"))
	must(t, os.Symlink(ann.Home+"/.docker/config.json", bob.Home+"/.docker/config.json"))
	n.wantRefusal(ref, bob, "bob has no credentials")

	// A later agent remembers both, while the registry is down.
	must(t, n.Close())
	private.Meddle(down)
	n = openNode(t, options, private)
	n.pull(ref, ann)
	n.pull(pinned, ann)
	n.wantRefusal(pinned, bob, "no progress for 2s")

	private.Meddle(nil)
	n.options.Timeout = time.Minute
	logIn(t, ann, private.Login("changed"))
	n.wantRefusal(ref, ann, "ann's credentials are wrong")
}

func TestTheNodesCredentialsServeAUserWithNone(t *testing.T) {
	t.Parallel()
	registry := imagetest.StartRegistry(t, true)
	ref := registry.Push(imagetest.New(t).Add(file{Name: "a"}), "model:v1")
	authFile := filepath.Join(t.TempDir(), "auth.json")
	must(t, os.WriteFile(authFile, []byte(registry.Login(imagetest.Password)), 0o600))
	n, ann := openNode(t, Options{AuthFile: authFile}, registry), newUser(t, "ann", 1234)
	logIn(t, ann, `{"auths": {"https://index.docker.io/v1/": {}}, "credsStore": "desktop"}`)
	n.pull(ref, ann)
	logIn(t, ann, `{"auths": {"a": {"auth": secret`)
	n.wantRefusal(ref[:len(ref)-1], ann, "not the JSON that `docker login` writes")
	logIn(t, ann, fmt.Sprintf(`{"credHelpers": {%q: "absent"}}`, registry.Host))
	n.wantRefusal(ref[:len(ref)-1], ann, "docker-credential-absent is missing")
}

func TestCredentialsMayBeSavedAsWindowsDoes(t *testing.T) {
	t.Parallel()
	registry := imagetest.StartRegistry(t, true)
	ref := registry.Push(imagetest.New(t).Add(file{Name: "a"}), "model:v1")
	n, login := openNode(t, Options{}, registry), registry.Login(imagetest.Password)+"\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(login)
	must(t, err)
	for index, content := range []string{"\ufeff" + login, wide} {
		user := newUser(t, "ann", 1234+index)
		logIn(t, user, content)
		n.pull(ref, user)
	}
}

func TestOnlyARegistryThatIsDownGivesWhatATagLastStoodFor(t *testing.T) {
	t.Parallel()
	registry, ann, bob := imagetest.StartRegistry(t, false), newUser(t, "ann", 1234), newUser(t, "bob", 1235)
	n := openNode(t, Options{}, registry)
	ref := registry.Push(imagetest.New(t).Add(file{Name: "version", Content: "1"}), "train:latest")
	first, _ := registry.Inspect(ref)
	n.pull(ref, ann)
	registry.Push(imagetest.New(t).Add(file{Name: "version", Content: "2"}), "train:latest")
	n.pull(ref, ann)
	n.pull(ref+"@"+schema.ImageRef(first), bob)
	registry.Meddle(down)
	if got := n.pull(ref, ann).read("version"); got != "2" {
		t.Errorf("the tag stands for version %s", got)
	}
	registry.Meddle(nil)
	logIn(t, ann, "{")
	n.wantRefusal(ref, ann, "not the JSON")
}

func TestARegistryNeedNotNameTheDigestInAHeader(t *testing.T) {
	t.Parallel()
	registry := imagetest.StartRegistry(t, false)
	ref := registry.Push(imagetest.New(t).Add(file{Name: "a"}), "train:v1")
	registry.Meddle(func(answer http.ResponseWriter, request *http.Request, origin http.Handler) {
		if request.Method != http.MethodHead {
			origin.ServeHTTP(answer, request)
		}
	})
	openNode(t, Options{}, registry).pull(ref, newUser(t, "ann", 1234))
}

func TestAFailedPullSaysWhyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	registry, image := imagetest.StartRegistry(t, false), imagetest.New(t).Add(file{Name: "big", Content: noise(4 << 20)})
	ref, ann := registry.Push(image, "train:v1"), newUser(t, "ann", 1234)
	_, layers := registry.Inspect(ref)
	openNode(t, Options{}).wantRefusal(ref, ann, "--plain-http-registry")
	n := openNode(t, Options{}, registry)
	n.wantRefusal(ref+"-typo", ann, "no such image or tag")
	n.wantRefusal(image.Ref()+"-typo", ann, "no image with that tag")
	n.wantRefusal("oci:/nowhere", ann, "no such file")
	for _, at := range []func([]byte) int{func(content []byte) int { return len(content) / 2 }, func(content []byte) int { return len(content) - 1 }} {
		registry.MeddleWithLayer(layers[0], func(answer http.ResponseWriter, _ *http.Request, content []byte) {
			content[at(content)]++
			_, _ = answer.Write(content)
		})
		n.wantRefusal(ref, ann, "is damaged")
	}
	registry.Meddle(nil)
	small := openNode(t, Options{Dir: agenttest.SmallDisk(t, "size=2m") + "/images"}, registry)
	if _, err := small.tryPull(ref, ann); !errors.Is(err, ErrNoRoom) {
		t.Errorf("a full disk gave %v", err)
	}
	for _, each := range []*node{n, small} {
		each.emptyTrash()
		if left := each.count(layersFolder) + each.count(treesFolder) + each.count(usesFolder) + each.count(trashFolder); left != 0 {
			t.Errorf("%d folders are left", left)
		}
	}
}

func TestOnlyAStallTimesOut(t *testing.T) {
	t.Parallel()
	registry := imagetest.StartRegistry(t, false)
	ref, ann := registry.Push(imagetest.New(t).Add(file{Name: "big", Content: noise(1 << 20)}), "train:v1"), newUser(t, "ann", 1234)
	_, layers := registry.Inspect(ref)
	registry.StallLayer(layers[0], nil)
	openNode(t, Options{Timeout: time.Second}, registry).wantRefusal(ref, ann, "no data arrives")

	// The first connection breaks. The second takes longer than the timeout, and keeps moving.
	const timeout, pieces = 6 * time.Second, 70
	var tries atomic.Int32
	registry.MeddleWithLayer(layers[0], func(answer http.ResponseWriter, _ *http.Request, content []byte) {
		if tries.Add(1) == 1 {
			_, _ = answer.Write(content[:len(content)/2])
			return
		}
		for piece := range slices.Chunk(content, len(content)/pieces) {
			_, _ = answer.Write(piece)
			time.Sleep(timeout / (pieces - 10))
		}
	})
	openNode(t, Options{Timeout: timeout}, registry).pull(ref, ann)
}

func TestTheCacheDropsWhatWasUsedLongestAgoAndNothingInUse(t *testing.T) {
	t.Parallel()
	var refs []schema.ImageRef
	for range 4 {
		refs = append(refs, imagetest.New(t).Add(file{Name: "data", Content: noise(1 << 20)}).Ref())
	}
	ann := newUser(t, "ann", 1234)
	for name, options := range map[string]Options{
		"size": {Size: 3<<20 + 1<<19},
		"disk": {Size: 1 << 30, Dir: agenttest.SmallDisk(t, "size=3800k") + "/images"},
	} {
		n := openNode(t, options)
		ctx, stop := context.WithCancel(t.Context())
		var chores sync.WaitGroup
		chores.Go(func() { n.Run(ctx) })
		running := n.pull(refs[0], ann)
		for _, index := range []int{1, 2, 1, 3} {
			n.Release(n.pull(refs[index], ann).attempt)
		}
		want := []schema.ImageKey{refs[0].Key(), refs[1].Key(), refs[3].Key()}
		slices.Sort(want)
		agenttest.Eventually(t, "the cache to shrink", func() bool { return slices.Equal(n.Keys(), want) && n.count(trashFolder) == 0 })
		if len(running.read("data")) != 1<<20 || n.count(layersFolder) != 3 {
			t.Errorf("by %s: the image in use is gone, or %d layers are left", name, n.count(layersFolder))
		}
		stop()
		chores.Wait()
	}
}

func TestALayerThatMayNotHaveReachedTheDiskGoesAtAReboot(t *testing.T) {
	t.Parallel()
	image, ann := imagetest.New(t).Add(file{Name: "good"}), newUser(t, "ann", 1234)
	options := Options{Dir: t.TempDir(), BootID: "first"}
	n := openNode(t, options)
	n.pull(image.Ref(), ann)
	n.wantRefusal(image.Copy().Add(file{Name: ".wh.."}).Ref(), ann, "names no file")
	for _, boot := range []struct {
		id     string
		layers int
	}{{"first", 2}, {"second", 1}} {
		must(t, n.Close())
		options.BootID = boot.id
		n = openNode(t, options)
		if n.count(layersFolder) != boot.layers || n.count(treesFolder) != 1 || n.count(usesFolder) != 0 {
			t.Errorf("in the %s boot: %d layers, %d trees and %d uses", boot.id, n.count(layersFolder), n.count(treesFolder), n.count(usesFolder))
		}
	}
}
