package tomlfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestVerbatimTakesAnyInteger(t *testing.T) {
	table, err := ParseVerbatim("f", []byte("a = [0644, 18446744073709551615, -123456789012345678901234]"))
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(table.Entries()[0].Value()); got != "[0644 18446744073709551615 -123456789012345678901234]" {
		t.Errorf("got %s", got)
	}
}

func TestVerbatimRefusesRunawayNames(t *testing.T) {
	long, keys := strings.Repeat("n", 100_000), strings.Repeat("k = 1\n", 3000)
	for _, text := range []string{"[" + long + "]\n" + keys, long + " = [" + strings.Repeat("{k = 1},", 3000) + "]"} {
		if _, err := ParseVerbatim("f", []byte(text)); !strings.Contains(fmt.Sprint(err), "full paths of the keys") {
			t.Errorf("got %.80v", err)
		}
	}
	if at := tooManyNames("[" + long + "]\n[t]\n" + long + " = '" + long + "'\n" + keys); at >= 0 {
		t.Errorf("a long name counted against its neighbours at %d", at)
	}
}
