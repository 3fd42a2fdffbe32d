package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func newLockCommand(*session) *cobra.Command {
	return &cobra.Command{Use: "lock", Hidden: true, RunE: func(*cobra.Command, []string) error { return errors.New("lock is not supported yet") }}
}
