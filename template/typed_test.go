package template

import (
	"strings"
	"testing"
)

func TestDecodedNumbersKeepTheirText(t *testing.T) {
	for read, numbers := range map[string][]string{
		"fromJson": {"1.10", "1.0", "1e3", "0.00001", "0.12345678901234567890", "-2.50"},
		"fromYaml": {"1.10", "1.0", "1e3", "0.00001", "0644", "0x1F", "1_000", "+1", ".5", ".inf"},
	} {
		for _, n := range numbers {
			uses := map[string]string{
				`$d.v`: "N", `$d`: "map[l:[N] v:N]", `print $d.v $d.v`: "N N", `printf "%v %s" $d.v $d.v`: "N N",
				`quote $d.v`: `"N"`, `toString $d.v`: "N", `sprig_join "," $d.l`: "N", `(deepCopy $d).v | default 1`: "N",
			}
			if read == "fromJson" {
				uses[`toJson $d`], uses[`toYaml $d`], uses[`toToml $d`] = `{"l":[N],"v":N}`, "l:\n- N\nv: N", "l = [N]\nv = N\n"
			}
			for use, want := range uses {
				in := Input{Data: `{"v": ` + n + `, "l": [` + n + `]}`}
				wantOutput(t, compile(t, "{{$d := "+read+" .}}{{"+use+"}}"), in, strings.ReplaceAll(want, "N", n))
			}
		}
	}
}

func TestNumbersThatKeepTheirTextStillCompute(t *testing.T) {
	const declare = `{{$d := fromYaml "{a: 1.50, b: 1.5, c: 10.0, m: 0644, z: 0.0, l: [1.10, 2]}"}}`
	for source, want := range map[string]string{
		`{{eq $d.a $d.b}} {{lt $d.a $d.c}} {{eq $d.c 10}} {{eq $d.m 420}} {{if $d.z}}x{{end}}`: "true true true true ",
		`{{printf "%.3f %d %o %.1f" $d.a $d.m $d.m $d.m}}`:                                     "1.500 420 644 420.0",
		`{{int $d.a}} {{float64 $d.a}} {{add (int $d.m) 1}} {{addf $d.a $d.c}} {{ceil $d.a}}`:  "1 1.5 421 11.5 2",
		`{{max 1 $d.c}} {{mulf $d.a 2}} {{sprig_slice $d.l 0 1}} {{$d.l}}`:                     "10 3 [1.10] [1.10 2]",
		`{{toJson $d.m}} {{toYaml $d.m}} {{toToml (pick $d "m")}}`:                             "420 420 m = 420\n",
	} {
		wantOutput(t, compile(t, declare+source), Input{}, want)
	}
}

func TestTOMLHasWholeNumbersExactly(t *testing.T) {
	in := Input{Data: `{"a":80,"b":[3600000,0.5],"c":123456789012345678901234}`}
	wantOutput(t, compile(t, `{{$d := json .}}{{toToml $d}}{{typeOf $d.a}}`), in, "a = 80\nb = [3600000, 0.5]\nc = 123456789012345678901234\nfloat64")
}
