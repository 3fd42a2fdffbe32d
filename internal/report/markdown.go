package report

import (
	"errors"
	"io"
)

// Markdown is not built yet.
func Markdown(io.Writer, *Report) error {
	return errors.New("the markdown format is not supported yet")
}
