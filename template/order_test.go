package template

import (
	"fmt"
	"testing"
)

func TestListsKeepTheirOrder(t *testing.T) {
	var keys []string
	for i := range 12 {
		n := fmt.Sprint(i)
		keys = append(keys, "/l/"+n, n, "/"+n+"/x", n, "/m/"+n+"/x", n, "/n/a/"+n, n, "/n/b/"+n, n, "/from1/"+fmt.Sprint(i+1), n, "/named/"+n, n)
	}
	in := input(append(keys, "/m/2/y", "2", "/m/10/y", "10", "/named/z", "z", "/zeros/0", "", "/zeros/01", "", "/zeros/2", "")...)
	const inOrder, asText = "0 1 2 3 4 5 6 7 8 9 10 11 ", "0 1 10 11 2 3 4 5 6 7 8 9 "
	for source, want := range map[string]string{
		`{{range ls "/l"}}{{.}} {{end}}`:              inOrder,
		`{{range lsdir "/m/"}}{{.}} {{end}}`:          inOrder,
		`{{range gets "/l/*"}}{{.Value}} {{end}}`:     inOrder,
		`{{range gets "/*/x"}}{{.Value}} {{end}}`:     inOrder,
		`{{range gets "/m/*/x"}}{{.Value}} {{end}}`:   inOrder,
		`{{range gets "/n/*/*"}}{{.Value}} {{end}}`:   inOrder + inOrder,
		`{{range gets "/m/*/y"}}{{.Value}} {{end}}`:   "2 10 ",
		`{{range gets "/m/[12]*/*"}}{{.Key}} {{end}}`: "/m/1/x /m/2/x /m/2/y /m/10/x /m/10/y /m/11/x ",

		`{{range getvs "/l/*"}}{{.}} {{end}}`:         asText,
		`{{range gets "/named/*"}}{{.Value}} {{end}}`: asText + "z ",
		`{{ls "/from1"}} {{ls "/zeros"}}`:             "[1 10 11 12 2 3 4 5 6 7 8 9] [0 01 2]",
	} {
		wantOutput(t, compile(t, source), in, want)
	}
}
