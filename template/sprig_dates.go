package template

import (
	"reflect"
	"time"
)

// timeArgument says which argument of a function is a time. Sprig takes any other value there for the present moment.
var timeArgument = map[string]int{"date": 1, "dateInZone": 1, "date_in_zone": 1, "htmlDate": 0, "htmlDateInZone": 0, "ago": 0}

// checkTime refuses a call that would give the present moment in place of its argument.
func checkTime(name string, args []reflect.Value) (err error) {
	if i, takesTime := timeArgument[name]; takesTime {
		_, err = asTime(args[i].Interface())
	}
	return err
}

// asTime takes what Sprig does: a time, or seconds since 1970.
func asTime(value any) (time.Time, error) {
	switch value := value.(type) {
	case time.Time:
		return value, nil
	case int:
		return time.Unix(int64(value), 0), nil
	case int64:
		return time.Unix(value, 0), nil
	}
	return time.Time{}, fault{"the value is not a time", "convert text with toDate, or seconds since 1970 with int64"}
}
