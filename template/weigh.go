package template

import (
	"reflect"
	"strings"
)

const printCopies = 3

// weight is how much there is to write out in some values.
type weight struct {
	bytes int // of each item's text and indent
	items int
	// visit, unless nil, is shown each text.
	visit func(string)
}

// weigh refuses values that cannot be written out: those that are endless, and those
// that hold the same list so many times over that their text would pass the limit.
func (t *Template) weigh(values ...any) (w weight) {
	for _, value := range values {
		w.add(reflect.ValueOf(value), 0, t.maxText())
	}
	return w
}

func (w *weight) add(v reflect.Value, depth, limit int) {
	if depth > maxNesting {
		panic(tooDeep)
	}
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	w.items++
	w.bytes += depth
	switch v.Kind() {
	case reflect.String:
		if w.bytes += v.Len(); w.visit != nil {
			w.visit(v.String())
		}
	case reflect.Slice:
		for i := range v.Len() {
			w.add(v.Index(i), depth+1, limit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			w.add(v.Field(i), depth+1, limit)
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			w.add(entry.Key(), depth+1, limit)
			w.add(entry.Value(), depth+1, limit)
		}
	}
	if w.bytes > limit {
		panic(tooLarge("the result", limit))
	}
}

// size is about what a function allocates that makes perByte bytes of each byte, and perItem of each item.
func (w weight) size(perByte, perItem float64) float64 {
	return perByte*float64(w.bytes) + perItem*float64(w.items)
}

// printSize is about what it takes to print values. fmt and the encoders grow a buffer, and then copy it.
func (t *Template) printSize(values ...any) float64 {
	return t.weigh(values...).size(printCopies, itemSize)
}

// escapeSize is printSize for a format with escapes, each of up to six bytes, in which an item takes perItem.
func (t *Template) escapeSize(perItem float64, values ...any) float64 {
	escapes := 0
	w := weight{visit: func(s string) {
		for _, c := range []byte(s) {
			if c < ' ' || c > '~' || strings.IndexByte(`"'\<>&=`, c) >= 0 {
				escapes++
			}
		}
	}}
	w.add(reflect.ValueOf(values), -1, t.maxText())
	return w.size(2*printCopies, perItem) + float64(6*printCopies*escapes)
}
