// Package unwrap finds the optional interfaces of a value that users may have wrapped.
package unwrap

// As returns the outermost T in the chain that begins at value. A wrapper leads on
// to the value that it wraps through the method Unwrap() W.
func As[T, W any](value W) (T, bool) {
	for {
		found, ok := any(value).(T)
		wrapper, wraps := any(value).(interface{ Unwrap() W })
		if ok || !wraps {
			return found, ok
		}
		value = wrapper.Unwrap()
	}
}
