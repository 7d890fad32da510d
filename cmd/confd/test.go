package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/confd/confd/internal/cases"
	"github.com/confd/confd/internal/display"
	"github.com/confd/confd/internal/preview"
	"github.com/confd/confd/internal/scaffold"
	"github.com/confd/confd/resource"
)

// test is the command of that name.
func (a *app) test() (int, error) {
	a.quiet()
	time.Local = time.UTC // Sprig's date prints in the local zone, which must not differ between machines
	ctx, stop := stopOnSignal(a.log, nil)
	defer stop()
	a.Sources = nil
	opts, err := a.options(a.Settings, resource.Options{})
	if err != nil {
		return 0, err
	}
	opts.CertificateDir = ""
	suite := cases.Suite{Options: opts, Check: a.Check, Update: a.Update, Verbatim: a.FileVerbatim, Out: os.Stdout, Colour: preview.Colour(os.Stdout)}
	if passed, err := suite.Run(ctx, a.Args); !passed {
		return exitFailure, err
	}
	return 0, nil
}

// initConfdir is the command init.
func (a *app) initConfdir() error {
	dir := cmp.Or(a.InitDir, ".")
	made, err := scaffold.Make(dir)
	if err != nil {
		return err
	}
	for _, file := range made {
		fmt.Println("Made", display.Printable(file))
	}
	store := []string{"-confdir", dir, "-backend", "file", "-file", filepath.Join(dir, "values.yaml")}
	fmt.Printf("\nRun its test, preview the change, and apply it:\n  %s\n  %s\n  %s\n", display.CommandLine("test", "-confdir", dir, "-check"),
		display.CommandLine(append([]string{"diff"}, store...)...), display.CommandLine(append([]string{"-onetime"}, store...)...))
	return nil
}
