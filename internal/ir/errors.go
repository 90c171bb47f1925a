package ir

import "fmt"

type buildFailure struct{ error }

// Fail aborts graph construction, and unwinds to the nearest Catch or Try. Its arguments are those of fmt.Errorf.
func Fail(format string, args ...any) {
	panic(buildFailure{fmt.Errorf(format, args...)})
}

// FailOnError Fails with err, unless it is nil.
func FailOnError(err error) {
	if err != nil {
		panic(buildFailure{err})
	}
}

// Catch stores the error of a Fail in *err. It must be deferred.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case buildFailure:
		*err = r.error
	default:
		panic(r)
	}
}

// Try calls f, and returns the error of any Fail in it.
func Try(f func()) (err error) {
	defer Catch(&err)
	f()
	return nil
}
