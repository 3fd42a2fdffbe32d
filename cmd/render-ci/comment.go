package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func newCommentCommand(*session) *cobra.Command {
	return &cobra.Command{Use: "comment", Hidden: true, RunE: func(*cobra.Command, []string) error { return errors.New("comment is not supported yet") }}
}
