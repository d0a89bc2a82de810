package store

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"
)

// residentBytes sums what /proc says of a file's mappings.
func residentBytes(t *testing.T, path string) (sum int) {
	mappings, smaps := mappingsOf(path), must(os.ReadFile("/proc/self/smaps"))(t)
	if len(mappings) == 0 {
		t.Fatalf("%s is not mapped", path)
	}
	for _, mapping := range mappings {
		found := regexp.MustCompile(fmt.Sprintf(`(?ms)^0*%x-.*?^Rss: +(\d+) kB`, mapping.StartAddr)).FindSubmatch(smaps)
		sum += must(strconv.Atoi(string(found[1])))(t) << 10
	}
	return sum
}

func TestTheEmbeddedDatabaseDoesNotStayResident(t *testing.T) {
	t.Parallel()
	const size = 8 << 20
	options := Options{Dir: t.TempDir()}
	first := must(Open(t.Context(), options))(t)
	term, _ := lead(t, first)
	var batch Batch
	batch.PutVersion(bulkyVersion(1, size))
	commit(t, term, &batch)
	want := must(first.Load(t.Context()))(t)
	term.Resign()
	succeed(t, first.Close())

	store := open(t, options)
	expectState(t, must(store.Load(t.Context()))(t), want)
	for deadline := time.Now().Add(releaseInterval / 2); residentBytes(t, store.embedded.databasePath()) > size/2; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the database stays resident")
		}
	}
	expectState(t, must(store.Load(t.Context()))(t), want)
}
