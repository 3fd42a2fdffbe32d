package report

import (
	"errors"
	"io"
)

// HTML is not built yet.
func HTML(io.Writer, *Report) error { return errors.New("the html format is not supported yet") }
