package template

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestHeldMemoryIsLimited(t *testing.T) {
	in := input("/big", strings.Repeat("x", 20<<20), "/json", `"`+strings.Repeat("x", 20<<20)+`"`)
	for _, value := range []string{
		`repeat 50000000 "x"`, `seq 1 5000000`, `until 5000000`, `printf "%999999d" 1`, `print "a" (getv "/big")`,
		`toUpper (getv "/big")`, `fromJson (getv "/json")`, `include "big"`,
	} {
		const big = `{{define "big"}}{{getv "/big"}}{{end}}`
		wantError(t, compile(t, big+`{{$l := list}}{{range 1000}}{{$l = append $l (`+value+`)}}{{end}}`), in, "limit of 320 MiB of memory")
	}
	wantError(t, compile(t, `{{define "a"}}{{$s := repeat 50000000 "x"}}{{template "a"}}{{end}}{{template "a"}}`), in, "limit of 320 MiB of memory")
}

func TestDroppedMemoryIsNotCounted(t *testing.T) {
	wantOutput(t, compile(t, `{{$s := ""}}{{range 40}}{{$s = print $s (repeat 1000000 "x")}}{{end}}{{len $s}}`), Input{}, "40000000")
}

func TestMemoryOfOthersIsNotCounted(t *testing.T) {
	var others []byte
	in := input()
	in.Read = func(string) { others = make([]byte, maxMemory+1) }
	take := fmt.Sprintf(`{{$_ := seq 1 %d}}`, lookEvery/8)
	wantOutput(t, compile(t, take+`{{exists "/a"}}`+take), in, "false")
	runtime.KeepAlive(others)
}
