package child

import (
	"fmt"
	"os"
	"os/exec"
	"sort"
	"strings"
	"testing"
)

// The kernel must take the most that CheckSize lets through, and refuse a little more.
func TestCheckSizeAgreesWithTheKernel(t *testing.T) {
	one := func(n int) []string { return []string{"V=" + strings.Repeat("x", n)} }
	many := func(n int) (variables []string) {
		for i := range n {
			variables = append(variables, fmt.Sprintf("V%d=%090d", i, 0))
		}
		return variables
	}
	for name, c := range map[string]struct {
		make        func(int) []string
		most, slack int
	}{"one": {one, 4 << 20, 1}, "many": {many, 70_000, 200}} {
		fits := sort.Search(c.most, func(n int) bool { return CheckSize([]string{"true"}, c.make(n)) != nil }) - 1
		for n, want := range map[int]bool{fits: true, fits + c.slack: false} {
			cmd := exec.Command("true")
			cmd.Env = append(os.Environ(), c.make(n)...)
			if err := cmd.Run(); (err == nil) != want {
				t.Errorf("%s: CheckSize allows %d, and %d gives %v", name, fits, n, err)
			}
		}
	}
}
