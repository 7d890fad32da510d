package template

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	text "text/template"
)

// compareFuncs give what text/template's own do, but take any two numbers, since a
// decoded number's type depends on its size. Their errors also quote no value.
func (*Template) compareFuncs() text.FuncMap {
	ordered := func(holds func(order int) bool) any {
		return func(a, b reflect.Value) (bool, error) {
			order, err := compare(concrete(a), concrete(b))
			return holds(order), err
		}
	}
	return text.FuncMap{
		"eq": equalsAny,
		"ne": func(a, b reflect.Value) (bool, error) {
			same, err := equal(concrete(a), concrete(b))
			return !same, err
		},
		"lt": ordered(func(order int) bool { return order < 0 }),
		"le": ordered(func(order int) bool { return order <= 0 }),
		"gt": ordered(func(order int) bool { return order > 0 }),
		"ge": ordered(func(order int) bool { return order >= 0 }),
	}
}

func concrete(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if isText(v) && v.Type() == reflect.TypeFor[typedNumber]() {
		return reflect.ValueOf(typedNumber(v.String()).value())
	}
	return v
}

func equalsAny(a reflect.Value, others ...reflect.Value) (bool, error) {
	if len(others) == 0 {
		return false, fault{"missing argument for comparison", "give it two values"}
	}
	for _, b := range others {
		if same, err := equal(concrete(a), concrete(b)); same || err != nil {
			return same, err
		}
	}
	return false, nil
}

func equal(a, b reflect.Value) (bool, error) {
	switch {
	case isText(a) && isText(b):
		return a.String() == b.String(), nil
	case isNumber(a) && isNumber(b):
		return compareNumbers(a, b) == 0, nil
	case !a.IsValid() || !b.IsValid(), a.Kind() == b.Kind() && (isNil(a) || isNil(b)):
		return isNil(a) == isNil(b), nil
	case a.Kind() == b.Kind() && a.Comparable() && b.Comparable():
		return a.Equal(b), nil
	case !a.Comparable() && !b.Comparable():
		return false, fault{"lists and maps cannot be compared", "compare their items or fields"}
	}
	return false, incompatible(a, b)
}

func compare(a, b reflect.Value) (int, error) {
	switch {
	case isNumber(a) && isNumber(b):
		return compareNumbers(a, b), nil
	case isText(a) && isText(b):
		return cmp.Compare(a.String(), b.String()), nil
	case !a.IsValid() || !b.IsValid():
		return 0, fault{"the value is missing", guardNil}
	case isText(a) && isNumber(b), isNumber(a) && isText(b):
		return 0, incompatible(a, b)
	}
	return 0, fault{"invalid type for comparison", "compare numbers or text"}
}

func incompatible(a, b reflect.Value) fault {
	return fault{fmt.Sprintf("incompatible types for comparison: %s and %s", a.Type(), b.Type()), convertFirst}
}

// compareNumbers is exact unless one of them is a float.
func compareNumbers(a, b reflect.Value) int {
	switch {
	case a.CanInt() && b.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanFloat() || b.CanFloat():
		return cmp.Compare(toFloat(a), toFloat(b))
	}
	if x, y := toInteger(a), toInteger(b); x != nil && y != nil {
		return x.Cmp(y)
	}
	return cmp.Compare(toFloat(a), toFloat(b))
}

func toFloat(v reflect.Value) float64 {
	if isText(v) {
		f, _ := json.Number(v.String()).Float64() // infinite if out of range
		return f
	}
	return v.Convert(reflect.TypeFor[float64]()).Float()
}

// toInteger returns nil for a json.Number that is none.
func toInteger(v reflect.Value) *big.Int {
	switch {
	case v.CanInt():
		return big.NewInt(v.Int())
	case v.CanUint():
		return new(big.Int).SetUint64(v.Uint())
	}
	n, _ := new(big.Int).SetString(v.String(), 10)
	return n
}

func isText(v reflect.Value) bool { return v.Kind() == reflect.String }

func isNumber(v reflect.Value) bool {
	return v.CanInt() || v.CanUint() || v.CanFloat() || isText(v) && v.Type() == reflect.TypeFor[json.Number]()
}

func isNil(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Map, reflect.Slice, reflect.Pointer:
		return v.IsNil()
	}
	return !v.IsValid()
}
