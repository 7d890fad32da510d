package status

import "errors"

// Error is a failure with the step at which it occurred.
type Error struct {
	Step Step
	Err  error
}

func (e Error) Error() string { return e.Err.Error() }
func (e Error) Unwrap() error { return e.Err }

// During returns err as an Error of that step, unless it is nil or has a step already.
func During(step Step, err error) error {
	if _, known := errors.AsType[Error](err); err == nil || known {
		return err
	}
	return Error{step, err}
}

// StepOf returns the step of err, or Write if it has none.
func StepOf(err error) Step {
	if e, ok := errors.AsType[Error](err); ok {
		return e.Step
	}
	return Write
}
