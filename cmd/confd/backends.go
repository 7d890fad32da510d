package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"text/tabwriter"

	"github.com/confd/confd/backends/plugin"
	"github.com/confd/confd/internal/logging"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/internal/shell"
)

func follows(watches bool) string {
	if watches {
		return "watches"
	}
	return "polls"
}

// listBackends is the command backends.
func (a *app) listBackends() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(name, from, changes, text string) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", logging.Escape(name), logging.Escape(from), changes, logging.Escape(text))
	}
	row("NAME", "FROM", "CHANGES", "DESCRIPTION")
	for _, name := range settings.Backends() {
		if kind := settings.KindOf(name); stores[name] != nil {
			row(name, "built in", follows(kind.Watches), kind.Help)
		} else {
			row(name, "left out of this build", "-", kind.Help)
		}
	}
	found := plugin.List(a.PluginDir)
	described := make([]plugin.Description, len(found))
	var asking sync.WaitGroup
	for i, f := range found {
		if f.Err == nil && stores[f.Name] != nil {
			found[i].Err = fmt.Errorf("the built-in store %s hides it; rename it", f.Name)
		} else if f.Err == nil {
			asking.Go(func() {
				described[i], found[i].Err = plugin.Describe(context.Background(), plugin.Config{Path: f.Path, Env: shell.Environ(), Log: a.log})
			})
		}
	}
	asking.Wait()
	for i, f := range found {
		if f.Err != nil {
			row(f.Name, f.Path, "-", "unusable: "+f.Err.Error())
		} else {
			row(f.Name, f.Path, follows(described[i].Watch), described[i].Text)
		}
	}
	return table.Flush()
}
