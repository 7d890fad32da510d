package connect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCredential(t *testing.T) {
	s := Credential{Text: "beaten", File: filepath.Join(t.TempDir(), "token"), Flag: "-auth-token-file"}
	for _, saved := range []string{"a b", "a b\n", "\ufeffa b\r\n", "\xff\xfea\x00 \x00b\x00", " \n"} {
		if err := os.WriteFile(s.File, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := s.Read()
		if saved == " \n" {
			if err == nil || !strings.Contains(err.Error(), s.Flag) {
				t.Errorf("an empty file gave %q and %v", got, err)
			}
		} else if got != "a b" {
			t.Errorf("%q read as %q (%v)", saved, got, err)
		}
	}
}
