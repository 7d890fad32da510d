package template

import text "text/template"

func (t *Template) numberFuncs() text.FuncMap {
	return text.FuncMap{
		"add": func(a, b int) int { return a + b },
		"sub": func(a, b int) int { return a - b },
		"mul": func(a, b int) int { return a * b },
		"div": dividing(func(a, b int) int { return a / b }),
		"mod": dividing(func(a, b int) int { return a % b }),
		"seq": t.seq,
	}
}

func dividing(op func(a, b int) int) func(a, b int) (int, error) {
	return func(a, b int) (int, error) {
		if b == 0 {
			return 0, fault{"division by zero", "test the divisor with if first"}
		}
		return op(a, b), nil
	}
}

func (t *Template) seq(first, last int) []int {
	if last < first {
		return nil
	}
	span := uint(last) - uint(first) // exact even where last-first overflows
	t.takeList(float64(span)+1, 8)
	list := make([]int, span+1)
	for i := range list {
		list[i] = first + i
	}
	return list
}
