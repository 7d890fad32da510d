package kubernetes

import (
	"errors"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/conformance"
)

const recordKey = conformance.Rollouts + "/edge/record"

func testHiddenRecords(s space) {
	config := s.config(s.Server.Addr, readAll, keepRollouts)
	for selector, want := range map[string]values{"": {"/configmaps/app/a": "1"}, "!other": {"/configmaps/app/a": "1"}, recordLabel: {}, "app=web": {}} {
		config.Selector = selector
		b := open(s.t, config)
		version, err := b.Swap(s.t.Context(), recordKey, "", []byte("r"))
		must(s.t, err)
		s.PutData(configMaps, "app", "a", "1")
		conformance.WantKeys(s.t, conformance.Read(s.t, b, "/")[0], want)
		conformance.WantKeys(s.t, conformance.Read(s.t, b, "/configmaps/"+recordName(recordKey))[0], values{})
		conformance.WantKeys(s.t, conformance.Read(s.t, b, recordKey)[0], values{recordKey: "r"})
		_, err = b.Swap(s.t.Context(), recordKey, version, nil)
		must(s.t, err)
	}
	_, err := open(s.t, config).Swap(s.t.Context(), "/configmaps/app/a", "", []byte("s3cret"))
	conformance.WantRefusal(s.t, err, "only below /confd", "change path")
}

// A restored cluster can give another value the same number.
func testVersionOfAnotherValue(s space) {
	b := s.open(keepRollouts)
	first, err := b.Swap(s.t.Context(), recordKey, "", []byte("1"))
	must(s.t, err)
	second, err := b.Swap(s.t.Context(), recordKey, first, []byte("2"))
	must(s.t, err)
	number, _, _ := strings.Cut(second, "-")
	_, value, _ := strings.Cut(first, "-")
	if _, err := b.Swap(s.t.Context(), recordKey, number+"-"+value, []byte("3")); !errors.Is(err, backends.ErrConflict) {
		s.t.Errorf("got %v, want a conflict", err)
	}
}
