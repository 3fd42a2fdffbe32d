package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func newWhyCommand(*session) *cobra.Command {
	return &cobra.Command{Use: "why", Hidden: true, RunE: func(*cobra.Command, []string) error { return errors.New("why is not supported yet") }}
}
