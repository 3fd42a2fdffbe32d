package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func newInitCommand(*session) *cobra.Command {
	return &cobra.Command{Use: "init", Hidden: true, RunE: func(*cobra.Command, []string) error { return errors.New("init is not supported yet") }}
}
