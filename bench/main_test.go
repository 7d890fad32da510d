//go:build linux

// Package bench measures the built binary, and any peers given by path, against real
// servers. Run it with make bench; docs/performance.md has the method.
package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
)

var (
	paths = map[string]*string{}
	// order is that of the table's columns. The first three are ours: released is an earlier confd to compare with.
	order  = []string{"confd", "minimal", "released", "original", "abtreece", "remco", "consul-template"}
	rounds = flag.Int("rounds", 5, "how many turns each program gets at a workload")
	table  []*row
	// root holds every site until the end: on ext4, files that were just deleted slow the making of new ones.
	root  string
	sites int
)

func TestMain(m *testing.M) {
	for _, name := range order {
		paths[name] = flag.String(name, "", "path of the "+name+" binary")
	}
	var err error
	if root, err = os.MkdirTemp("", "confd-bench"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(root)
	if m.Run(); len(table) > 0 {
		printTable()
	}
}

// row is one measure of a workload, of which less is better.
type row struct {
	name, unit string
	samples    map[string][]float64 // by program
	// base, if set, is the row that it is a multiple of, in place of a comparison with peers.
	base *row
}

func newRow(name, unit string) *row {
	r := &row{name: name, unit: unit, samples: map[string][]float64{}}
	table = append(table, r)
	return r
}

func (r *row) add(p program, value float64) { r.samples[p.name] = append(r.samples[p.name], value) }

func (r *row) median(name string) float64 {
	sorted := slices.Sorted(slices.Values(r.samples[name]))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func (r *row) ratio() string {
	if len(r.samples["confd"]) == 0 {
		return ""
	}
	if r.base != nil {
		return fmt.Sprintf("%.1f× its tenth", r.median("confd")/r.base.median("confd"))
	}
	var peers []float64
	for _, name := range order[3:] {
		if len(r.samples[name]) > 0 {
			peers = append(peers, r.median(name))
		}
	}
	var ratios []string
	for _, name := range order[:2] {
		if len(peers) > 0 && len(r.samples[name]) > 0 {
			ratios = append(ratios, fmt.Sprintf("%.2f×", slices.Min(peers)/r.median(name)))
		}
	}
	return strings.Join(ratios, ", minimal ")
}

func printTable() {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer w.Flush()
	given := slices.DeleteFunc(slices.Clone(order), func(name string) bool { return *paths[name] == "" })
	fmt.Fprintf(w, "\nmedian\tunit\t%s\tbest peer ÷ confd\n", strings.Join(given, "\t"))
	for _, r := range table {
		cells := []string{r.name, r.unit}
		for _, name := range given {
			switch {
			case len(r.samples[name]) == 0:
				cells = append(cells, "-")
			case r.median(name) >= 100:
				cells = append(cells, fmt.Sprintf("%.0f", r.median(name)))
			default:
				cells = append(cells, fmt.Sprintf("%.3g", r.median(name)))
			}
		}
		fmt.Fprintln(w, strings.Join(append(cells, r.ratio()), "\t"))
	}
}

// inTurns gives the programs that can read the store a turn each, n times over, so that
// a slow moment of the machine falls on all alike.
func inTurns(b *testing.B, store string, n int, turn func(program)) {
	programs := map[string]program{}
	for i := range n {
		for _, name := range order {
			if *paths[name] != "" && (name != "minimal" || store == "env") && (name != "consul-template" || store == "consul") && (name == "confd" || store != "kubernetes") {
				if i%turnsPerCopy == 0 {
					programs[name] = install(b, name)
				}
				turn(programs[name])
			}
		}
	}
}

const turnsPerCopy = 5

// install copies a program. How a binary came into the page cache changes its start by a
// tenth and its resident size by a quarter, so all come as operators put them, and more than once.
func install(b *testing.B, name string) program {
	p := program{name, filepath.Join(b.TempDir(), name)}
	must(b, exec.CommandContext(b.Context(), "install", *paths[name], p.path).Run())
	return p
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
