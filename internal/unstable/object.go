// Package unstable compares renders of the same inputs, and says which fields of which objects vary.
package unstable

// Object is an object that is not the same in every render.
type Object struct{}
