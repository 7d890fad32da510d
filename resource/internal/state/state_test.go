package state

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/confd/confd/internal/stage"
	"github.com/confd/confd/resource/status"
)

func open(t *testing.T, dir string) *Folder {
	t.Helper()
	f, err := Open(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func change(f *Folder, name string, outcome status.Outcome, text string) {
	place, content := Place{Resource: name, Dest: "/" + name}, &Content{Bytes: []byte(text), Sum: stage.Sum([]byte(text))}
	old, _ := f.GoodAt(place)
	f.Add(status.Change{Resources: []string{name}, Outcome: outcome}, []File{{Place: place, Old: old.Sum, New: Version{Sum: content.Sum}}}, []*Content{content})
	if outcome == status.Applied {
		f.Worked(place, Version{Sum: content.Sum}, content)
	}
}

func size(t *testing.T, dir string) (total int64) {
	files, _ := filepath.Glob(filepath.Join(dir, contentsFolder, "*"))
	for _, path := range append(files, filepath.Join(dir, historyFile)) {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		total += info.Size()
	}
	return total
}

func TestCountIsBounded(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir)
	for i := range 200 {
		change(f, "a", status.Applied, fmt.Sprint("good", i))
	}
	for i := range 200 {
		change(f, "a", status.Rejected, fmt.Sprint("bad", i))
	}
	f.Close()
	changes := open(t, dir).History("a")
	if len(changes) != mostLanded+mostRefused || changes[0].ID != 400 || changes[mostRefused].ID != 200 {
		t.Fatalf("%d changes, from %d", len(changes), changes[0].ID)
	}
	if files, _ := os.ReadDir(filepath.Join(dir, contentsFolder)); len(files) != len(changes)+1 {
		t.Fatalf("%d contents", len(files))
	}
}

func TestBytesAreBounded(t *testing.T) {
	defer func(disk, memory int64) { mostBytes, mostInMemory = disk, memory }(mostBytes, mostInMemory)
	mostBytes, mostInMemory = 1<<20, 1<<19
	for _, dir := range []string{t.TempDir(), ""} {
		f := open(t, dir)
		change(f, "quiet", status.Applied, "1")
		change(f, "quiet", status.Applied, "2")
		for i := range 40 {
			change(f, "busy", status.Applied, strings.Repeat(fmt.Sprintf("%10d", i), 10_000))
		}
		if n := len(f.History("busy")); n < 3 || n > 10 || len(f.History("quiet")) != 2 {
			t.Fatalf("it keeps %d changes of the busy one, and %v", n, f.History("quiet"))
		}
		change(f, "huge", status.Applied, strings.Repeat("x", 2<<20))
		f.Close()
		if diff, _ := f.Diff("huge", 43); !diff.Contents[0].Missing || f.contents.full() || dir != "" && size(t, dir) > mostBytes {
			t.Fatalf("it has %d bytes", f.contents.size)
		}
		if len(f.History("quiet")) != 2 {
			t.Fatal("a file that cannot be kept has cost the others their history")
		}
	}
}

func TestTornFiles(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir)
	change(f, "a", status.Applied, "one")
	f.Close()
	sum := stage.Sum([]byte("one"))
	if err := errors.Join(os.Truncate(f.contentPath(sum), 0), stage.AppendOwn(f.path(historyFile), []byte(`{"change":{"id":2,"re`), false),
		os.WriteFile(f.path(summaryFile), []byte("{"), 0o600)); err != nil {
		t.Fatal(err)
	}
	f = open(t, dir)
	if _, ok := f.Content(sum); ok || len(f.History()) != 1 || stage.Absent(f.path(summaryFile+".damaged")) {
		t.Fatalf("the content is whole: %t; the history is %v", ok, f.History())
	}
	change(f, "a", status.Applied, "one")
	f.Close()
	if c, _ := open(t, dir).Content(sum); string(c.Bytes) != "one" {
		t.Fatal("the torn content was not written again")
	}
}

// A power cut can leave a file with its length but without its bytes.
func TestZeroedContentIsWrittenAgain(t *testing.T) {
	dir, sum := t.TempDir(), stage.Sum([]byte("one"))
	f := open(t, dir)
	change(f, "a", status.Applied, "one")
	f.Close()
	if err := os.WriteFile(f.contentPath(sum), make([]byte, 3), 0o600); err != nil {
		t.Fatal(err)
	}
	f = open(t, dir)
	change(f, "a", status.Applied, "one")
	f.Close()
	if _, ok := open(t, dir).Content(sum); !ok {
		t.Fatal("it is still torn")
	}
}

func TestFailedContentIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		f := open(t, dir)
		if err := os.WriteFile(f.path(contentsFolder), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		change(f, "a", status.Applied, "one")
		if time.Sleep(3 * writeRetry); f.Err() == nil {
			t.Error("the error has gone, although the content is not written")
		}
		if err := os.Remove(f.path(contentsFolder)); err != nil {
			t.Fatal(err)
		}
		if time.Sleep(3 * writeRetry); f.Err() != nil {
			t.Error(f.Err())
		}
		f.Close()
		if _, ok := open(t, dir).Content(stage.Sum([]byte("one"))); !ok || f.contents.inMemory != 0 {
			t.Errorf("it is on disk: %t; %d bytes are in memory", ok, f.contents.inMemory)
		}
	})
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	for _, name := range []string{summaryFile, historyFile} {
		path, newer := filepath.Join(t.TempDir(), name), []byte(`{"version":2,"resources":[]}`)
		if err := os.WriteFile(path, newer, 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := Open(filepath.Dir(path), slog.New(slog.DiscardHandler))
		change(f, "a", status.Applied, "one")
		f.Close()
		if now, _ := os.ReadFile(path); !errors.Is(err, errNewer) || !bytes.Equal(now, newer) || len(f.History()) != 1 {
			t.Errorf("%s: got %v and %s", name, err, now)
		}
	}
}

func TestReadsFormat1(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	f := open(t, dir)
	diff, err := f.Diff("site", 2)
	if err != nil || diff.Cause.Text(3) != "/site/port changed; etcd revision 8" || string(diff.Contents[0].Old) != "80\n" || string(diff.Contents[0].New) != "81\n" {
		t.Errorf("the diff is %+v, %v", diff, err)
	}
	files, before, err := f.Earlier([]string{"site"}, 0)
	if before != 2 || files[Place{Resource: "site", Dest: "/etc/site.conf"}].Sum != stage.Sum([]byte("80\n")) {
		t.Errorf("the earlier files are %v, %d, %v", files, before, err)
	}
	if f.Pauses(time.Now())["site"].Reason != "by hand" || f.Rejections("site")[0].Step != status.Health || f.Source("site", "etcd").Revision != 9 {
		t.Errorf("the summary is %+v", f.saved.Resources["site"])
	}
}
