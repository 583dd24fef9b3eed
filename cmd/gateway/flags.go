package main

import (
	"encoding/json"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/telemetry"
)

// routesFlags are the flags of a command that reads a routes file.
type routesFlags struct {
	path      string
	overrides map[string]config.Override
}

func addRoutesFlags(cmd *cobra.Command) *routesFlags {
	f := &routesFlags{overrides: map[string]config.Override{}}
	cmd.Flags().StringVarP(&f.path, "config", "c", "routes.yaml", "the routes `file`")
	return f
}

// addOverride adds a flag that takes the place of a key in the file.
func (f *routesFlags) addOverride(cmd *cobra.Command, flag, key, usage string) {
	cmd.Flags().Func(flag, usage+", in place of "+key, func(value string) error {
		f.overrides[key] = config.Override{Source: "--" + flag, Value: value}
		return nil
	})
}

func (f *routesFlags) options() config.Options {
	return config.Options{Environ: os.Environ(), Flags: f.overrides}
}

// addLogFlag adds --log-level. Call the result once the flags are parsed.
func addLogFlag(cmd *cobra.Command) func() *slog.Logger {
	var level slog.Level
	cmd.Flags().TextVar(&level, "log-level", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	return func() *slog.Logger { return telemetry.Logger(os.Stderr, level) }
}

func addJSONFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON, for scripts")
}

func printJSON(cmd *cobra.Command, value any) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
