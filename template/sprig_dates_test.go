package template

import "testing"

func TestTextIsNotTakenForThePresentMoment(t *testing.T) {
	in := input("/at", "86400")
	for _, call := range []string{`date "2006"`, `htmlDate`, `ago`} {
		wantError(t, compile(t, `{{getv "/at" | `+call+`}}`), in, "the value is not a time")
	}
	wantOutput(t, compile(t, `{{dateInZone "2006-01-02" (getv "/at" | int64) "UTC"}} {{toDate "2006" "1999" | date "06"}}`), in, "1970-01-02 99")
}
