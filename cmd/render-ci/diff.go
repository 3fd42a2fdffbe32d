package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func newDiffCommand(*session) *cobra.Command {
	return &cobra.Command{Use: "diff", Hidden: true, RunE: func(*cobra.Command, []string) error { return errors.New("diff is not supported yet") }}
}
