package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/internal/status"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  gateway version --json",
		Args:    cobra.NoArgs,
	}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		version := status.Version()
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *asJSON {
			return printJSON(cmd, map[string]string{"version": version, "go": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "gateway", version, runtime.Version(), platform)
		return err
	}
	return cmd
}
