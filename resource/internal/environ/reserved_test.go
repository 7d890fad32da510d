package environ

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/confd/confd/memkv"
	"github.com/confd/confd/resource/internal/spec"
)

func TestTheManualListsTheReservedNames(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/program.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(manual), "| used by | names |")
	table, _, _ = strings.Cut(table, "\n\n")
	if listed := regexp.MustCompile(`\b[A-Z_][A-Z0-9_]{2,}\b\*?`).FindAllString(table, -1); !slices.Equal(listed, reserved) {
		t.Errorf("the manual has\n%q, want\n%q", listed, reserved)
	}
}

func TestNoSpellingSetsAReservedName(t *testing.T) {
	s := new(spec.Resource)
	s.Scope.Keys = []string{"/"}
	for _, key := range []string{"/LD_PRELOAD", "/ld/preload", "/Ld-Audit", "/ld.x", "/baſh_env", "/ıfs", "/bash/func/ls", "/x=1", "/path ", "/path\n", "/confd/node", "/0"} {
		vars, skipped, err := variablesOf(s, memkv.Snapshot{}.Apply(memkv.Change{Key: key, Value: "x"}))
		if len(vars) > 0 || err == nil && len(skipped) == 0 {
			t.Errorf("%q gives %q, and says %q, %v", key, vars, skipped, err)
		}
	}
}
