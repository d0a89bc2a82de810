//go:build linux

package output

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
)

// transcript reads all pages from offset on, and marks each change of stream.
func transcript(t *testing.T, dir string, offset, end int64) string {
	t.Helper()
	var text strings.Builder
	var stream Stream
	for more := true; more; {
		page, err := Read(dir, offset, end)
		agenttest.Must(t, err)
		before := text.Len()
		for _, chunk := range page.Chunks {
			if chunk.Stream != stream {
				stream = chunk.Stream
				fmt.Fprintf(&text, "<%s>", stream)
			}
			text.Write(chunk.Data)
		}
		if size := text.Len() - before; size > segmentBytes+1024 {
			t.Errorf("a page has %d bytes", size)
		}
		offset, more = page.Next, page.More
	}
	return text.String()
}

func notice(dropped int64) string {
	return fmt.Sprintf("<stderr>[clusterctl: %d bytes of output were dropped here: a node keeps 64 MiB of a task, from its beginning and its end, and less when it needs the room]\n", dropped)
}

func TestAnyOffsetCanBeRead(t *testing.T) {
	dir := t.TempDir()
	writer := NewWriter(dir)
	writer.Write(Stdout, []byte("ab"))
	writer.Write(Stderr, []byte("\x00\xff"))
	writer.Write(Stdout, []byte("c"))
	end := writer.Close()
	for offset, want := range map[int64]string{0: "<stdout>ab<stderr>\x00\xff<stdout>c", 3: "<stderr>\xff<stdout>c", 5: "", 99: ""} {
		if got := transcript(t, dir, offset, end); got != want {
			t.Errorf("from %d: got %q, want %q", offset, got, want)
		}
	}
}

func TestTheBeginningAndTheEndAreKeptAndTheRestAccountedFor(t *testing.T) {
	dir := t.TempDir()
	writer := NewWriter(dir)
	var all []byte
	for block := 0; len(all) < MaxStoredBytes+3*segmentBytes; block++ {
		data := bytes.Repeat([]byte{byte(block)}, MaxWriteBytes)
		writer.Write(Stdout, data)
		all = append(all, data...)
	}
	end := writer.Close()
	starts, err := segmentStarts(dir)
	agenttest.Must(t, err)
	if kept := StoredBytes(dir); kept > MaxStoredBytes || kept < MaxStoredBytes*9/10 {
		t.Errorf("%d bytes are kept", kept)
	}
	const head = segmentBytes - MaxWriteBytes
	expectFrom := func(beginning, rest int64) {
		t.Helper()
		want := notice(rest-beginning) + "<stdout>" + string(all[rest:])
		if beginning > 0 {
			want = "<stdout>" + string(all[:beginning]) + want
		}
		if got := transcript(t, dir, 0, end); got != want {
			t.Errorf("got %d bytes that start with %.150q, want %d", len(got), got, len(want))
		}
	}
	expectFrom(head, starts[1])
	newest := starts[len(starts)-1]
	Trim(dir, segmentSize(dir, newest)+segmentBytes)
	expectFrom(head, newest)
	Trim(dir, 0)
	expectFrom(0, newest)
}

func TestTheTailCountsTheLinesOfBothStreams(t *testing.T) {
	dir := t.TempDir()
	writer := NewWriter(dir)
	writer.Write(Stdout, []byte("one\ntw"))
	writer.closeSegment()
	writer.Write(Stdout, []byte("o\n"))
	writer.Write(Stderr, []byte("\nfour\n"))
	expectTails := func(tails ...string) {
		t.Helper()
		for lines, want := range tails {
			offset, err := TailOffset(dir, lines)
			agenttest.Must(t, err)
			if got := transcript(t, dir, offset, 0); got != want {
				t.Errorf("the last %d lines are %q, want %q", lines, got, want)
			}
		}
	}
	const all = "<stdout>one\ntwo\n<stderr>\nfour\n"
	expectTails("", "<stderr>four\n", "<stderr>\nfour\n", "<stdout>two\n<stderr>\nfour\n", all, all)
	writer.Write(Stdout, []byte("unfinished"))
	writer.Close()
	expectTails("", "<stdout>unfinished", "<stderr>four\n<stdout>unfinished")
}

func TestEachSegmentKnowsItsTimes(t *testing.T) {
	dir := t.TempDir()
	writer := NewWriter(dir)
	before := time.Now().Truncate(time.Millisecond)
	writer.Write(Stdout, []byte("a"))
	writer.closeSegment()
	writer.Write(Stdout, []byte("b"))
	between := time.Now()
	agenttest.Eventually(t, "another millisecond", func() bool { return time.Since(between) > time.Millisecond })
	writer.Write(Stdout, []byte("c"))
	page, err := Read(dir, 1, writer.Close())
	agenttest.Must(t, err)
	if got := page.Chunks; len(got) != 2 || got[0].Time.Before(before) || got[0].Time.After(between) || !got[1].Time.After(between) {
		t.Errorf("between %s and %s, the chunks are %v", before, between, got)
	}
}

func TestWhatTheDiskRefusesIsAccountedFor(t *testing.T) {
	dir := t.TempDir()
	writer := NewWriter(dir)
	refuse := func(data string) {
		writer.closeSegment()
		agenttest.Must(t, os.Symlink("/dev/full", segmentPath(dir, writer.written)))
		writer.Write(Stdout, []byte(data))
	}
	writer.Write(Stdout, []byte("before"))
	refuse("lost")
	writer.Write(Stdout, []byte("after"))
	refuse("the end")
	if got, want := transcript(t, dir, 0, writer.Close()), "<stdout>before"+notice(4)+"<stdout>after"+notice(7); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFrameCutShortIsNotRead(t *testing.T) {
	dir := t.TempDir()
	writer := NewWriter(dir)
	writer.Write(Stdout, []byte("whole"))
	writer.Write(Stdout, []byte("torn"))
	writer.Close()
	agenttest.Must(t, os.Truncate(segmentPath(dir, 0), segmentSize(dir, 0)-2))
	if got := transcript(t, dir, 0, 0); got != "<stdout>whole" {
		t.Errorf("got %q", got)
	}
}
