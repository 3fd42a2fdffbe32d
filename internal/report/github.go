package report

import (
	"errors"
	"io"
)

// GitHub is not built yet.
func GitHub(io.Writer, *Report) error { return errors.New("the github format is not supported yet") }
