package resource_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/env"
	"github.com/confd/confd/resource"
)

// A program that renders its config file from a store. To keep the file in step, set Watch and call Run in place of Once.
func Example() {
	confdir, err := os.MkdirTemp("", "confd")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(confdir)
	dest := filepath.Join(confdir, "app.conf")
	if err := os.CopyFS(confdir, fstest.MapFS{
		"conf.d/app.toml":    {Data: fmt.Appendf(nil, "[template]\nsrc = 'app.tmpl'\ndest = '%s'\nkeys = ['/app']\n", dest)},
		"templates/app.tmpl": {Data: []byte(`port = {{getv "/app/port"}}`)},
	}); err != nil {
		log.Fatal(err)
	}

	store := env.New([]string{"APP_PORT=8080"})
	defer store.Close()
	feed := backends.NewFeed(store, slog.Default())
	defer feed.Close()
	runner := resource.NewRunner(feed, resource.Options{Confdir: confdir})
	if err := runner.Once(context.Background()); err != nil {
		log.Fatal(err)
	}

	content, _ := os.ReadFile(dest)
	fmt.Printf("%s\n%s\n", content, runner.Status().Summary())
	// Output:
	// port = 8080
	// 1 of 1 resources in sync
}
