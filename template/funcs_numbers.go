package template

import text "text/template"

func (*Template) numberFuncs() text.FuncMap {
	return text.FuncMap{
		"add": func(a, b int) int { return a + b },
		"sub": func(a, b int) int { return a - b },
		"mul": func(a, b int) int { return a * b },
		"div": dividing(func(a, b int) int { return a / b }),
		"mod": dividing(func(a, b int) int { return a % b }),
		"seq": seq,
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

func seq(first, last int) ([]int, error) {
	if last < first {
		return nil, nil
	}
	span := uint(last) - uint(first) // exact even where last-first overflows
	if span >= maxItems {
		return nil, tooManyItems
	}
	list := make([]int, span+1)
	for i := range list {
		list[i] = first + i
	}
	return list, nil
}
