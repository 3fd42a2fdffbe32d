package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func newVendorCommand(*session) *cobra.Command {
	return &cobra.Command{Use: "vendor", Hidden: true, RunE: func(*cobra.Command, []string) error { return errors.New("vendor is not supported yet") }}
}
