package report

import (
	"errors"
	"io"
)

// CodeQuality is not built yet.
func CodeQuality(io.Writer, *Report) error {
	return errors.New("the codequality format is not supported yet")
}
