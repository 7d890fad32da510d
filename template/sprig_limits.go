package template

import (
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// maxRandom is low because Sprig draws each character on its own.
const maxRandom = 1 << 20

// patternSize is about what each byte of a regular expression takes once it is compiled.
const patternSize = 300

// admit refuses a call to one of Sprig's functions that would run away.
func (t *Template) admit(name string, args []reflect.Value) {
	if strings.HasPrefix(name, "rand") && name != "randInt" && args[0].Int() > maxRandom {
		panic(tooLarge("the random text", maxRandom))
	}
	t.take(t.predictWork(name, args))
	t.takeList(t.predictItems(name, args))
	t.takeText(t.predictBytes(name, args))
}

func (t *Template) admitResult(v reflect.Value) {
	switch {
	case v.Kind() == reflect.String:
		t.bounded(v.String())
	case v.Kind() == reflect.Slice:
		t.takeList(float64(v.Len()), 0)
	}
}

// predictWork returns about what a call allocates in going through its arguments.
// It does not weigh them for the functions that never look inside an item, so that those stay cheap in a loop.
func (t *Template) predictWork(name string, args []reflect.Value) (size float64) {
	var values []any
	for _, arg := range args {
		values = append(values, arg.Interface())
	}
	switch name {
	case "first", "last", "get", "unset", "hasKey", "dig",
		"default", "empty", "coalesce", "all", "any", "ternary", "typeOf", "typeIs", "kindOf", "kindIs":
		return 0
	case "list", "tuple", "append", "push", "prepend", "concat", "rest", "initial", "reverse", "pluck", "pick", "omit", "keys", "values":
		for _, value := range values {
			size += shallowSize(reflect.ValueOf(value))
		}
		return size
	case "dict": // prints its names
		for pair := range slices.Chunk(values[0].([]any), 2) {
			size += t.weigh(pair[0]).size(printCopies, 4*entrySize)
		}
		return size
	case "deepCopy", "merge", "mergeOverwrite", "chunk":
		return t.weigh(values...).size(0, entrySize)
	case "quote", "toJson", "toRawJson", "toPrettyJson", "urlJoin":
		return t.escapeSize(entrySize, values...)
	case "shuffle", "wrap", "wrapWith", "nospace", "swapcase", "untitle": // these list the characters
		return t.weigh(values...).size(16, 0)
	case "snakecase", "kebabcase", "camelcase":
		return t.weigh(values...).size(entrySize, 0)
	}
	if strings.HasPrefix(name, "regex") && name != "regexQuoteMeta" {
		size = float64(patternSize * args[0].Len())
	}
	return size + t.printSize(values...)
}

// shallowSize is what a copy of a list or map takes. It leaves out the lists and maps in that.
func shallowSize(v reflect.Value) float64 {
	switch v.Kind() {
	case reflect.Slice:
		return float64(itemSize * v.Len())
	case reflect.Map:
		return float64(entrySize * v.Len())
	}
	return 0
}

// predictItems returns the length of the list that a call would make, where that is not
// bound by its arguments', and about what each item takes.
func (t *Template) predictItems(name string, args []reflect.Value) (items, size float64) {
	switch name {
	case "until":
		return math.Abs(float64(args[0].Int())), 20
	case "untilStep":
		return steps(float64(args[0].Int()), float64(args[1].Int()), float64(args[2].Int())), 20
	case "seq":
		return seqItems(args[0].Interface().([]int)), itemSize
	case "splitList":
		return float64(strings.Count(args[1].String(), args[0].String()) + 1), 16
	case "split":
		return float64(strings.Count(args[1].String(), args[0].String()) + 1), entrySize
	case "splitn":
		return atMost(args[1], strings.Count(args[2].String(), args[0].String())+1), entrySize
	case "regexFindAll", "regexSplit":
		return atMost(args[2], int(t.matches(args))+1), entrySize
	case "concat", "keys":
		for i := range args[0].Len() {
			if v := concrete(args[0].Index(i)); v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
				items += float64(v.Len())
			}
		}
	}
	return items, itemSize
}

// atMost returns n, or a lower limit that is not negative.
func atMost(limit reflect.Value, n int) float64 {
	if limit.Int() >= 0 {
		return min(float64(limit.Int()), float64(n))
	}
	return float64(n)
}

func steps(start, stop, step float64) float64 {
	switch {
	case step == 0:
		return 0
	case math.Abs(stop)+math.Abs(step) >= math.MaxInt: // Sprig's counter could wrap round and never arrive
		return math.Inf(1)
	}
	return (stop - start) / step
}

// seqItems reads the arguments of Sprig's seq: LAST, FIRST LAST, or FIRST STEP LAST.
func seqItems(n []int) float64 {
	if len(n) == 0 || len(n) > 3 {
		return 0
	}
	first, last := 1.0, float64(n[len(n)-1])
	if len(n) > 1 {
		first = float64(n[0])
	}
	step := math.Copysign(1, last-first)
	if len(n) == 3 {
		step = float64(n[1])
	}
	return steps(first, last, step) + 1
}

// predictBytes returns about how much text a call would make, where that is a product of its arguments.
func (t *Template) predictBytes(name string, args []reflect.Value) float64 {
	size := func(i int) float64 { return float64(args[i].Len()) }
	switch name {
	case "repeat":
		return float64(args[0].Int()) * size(1)
	case "indent", "nindent":
		return size(1) + float64(args[0].Int())*float64(1+strings.Count(args[1].String(), "\n"))
	case "replace":
		return replacedSize(args[2].String(), args[0].String(), args[1].String(), -1)
	case "wrapWith":
		return size(2) + size(1)*size(2)/float64(max(1, args[0].Int()))
	case "join":
		if list := args[1].Elem(); list.Kind() == reflect.Slice {
			return size(0) * float64(list.Len()-1)
		}
	case "regexReplaceAll": // a $1 repeats some of a match
		return size(2)*t.matches(args) + size(1)*float64(strings.Count(args[2].String(), "$"))
	case "regexReplaceAllLiteral":
		return size(2) * t.matches(args)
	}
	return 0
}

// matches returns how often the pattern in args matches the text after it, at most.
// It counts only where the most that is possible could pass a limit.
func (t *Template) matches(args []reflect.Value) float64 {
	most := float64(args[1].Len() + 1)
	if args[2].Kind() == reflect.String && most*float64(args[2].Len()) < 1<<20 || args[2].CanInt() && most < 1<<16 {
		return most
	}
	n := 0.0
	if re, err := regexp.Compile(args[0].String()); err == nil {
		t.stoppable(func() { re.ReplaceAllStringFunc(args[1].String(), func(string) string { n++; return "" }) })
	}
	return n
}

// isSlow reports whether one call of Sprig's function can take many seconds.
func isSlow(name string) bool {
	return strings.HasPrefix(name, "regex") || strings.HasPrefix(name, "gen")
}
