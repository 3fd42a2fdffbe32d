package report

import (
	"errors"
	"io"
)

// SARIF is not built yet.
func SARIF(io.Writer, *Report) error { return errors.New("the sarif format is not supported yet") }
