package main

import "github.com/spf13/cobra"

func (a *app) paperclip() *cobra.Command {
	return &cobra.Command{Use: "paperclip", Short: "Connect a Paperclip company to regate"}
}
