package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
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

func (f *routesFlags) addListenerFlags(cmd *cobra.Command) {
	f.addOverride(cmd, "listen", "server.listen", "the `address` for publishers")
	f.addOverride(cmd, "admin", "admin.listen", "the `address` for the console, the admin API and /metrics")
}

func (f *routesFlags) addBrokerFlag(cmd *cobra.Command) {
	f.addOverride(cmd, "broker", "broker.url", "the broker's `URLs`, separated by commas")
}

func (f *routesFlags) load() (*model.Routes, error) { return config.Load(f.path, f.options()) }

func (f *routesFlags) loadWithStandIns() (*model.Routes, error) {
	return config.Load(f.path, f.standInOptions())
}

func (f *routesFlags) standInOptions() config.Options {
	options := f.options()
	options.StandIns = true
	return options
}

func (f *routesFlags) options() config.Options {
	return config.Options{Environ: os.Environ(), Flags: f.overrides}
}

// fromFlag names an older routes file.
type fromFlag struct{ path string }

func addFromFlag(cmd *cobra.Command) *fromFlag {
	f := &fromFlag{}
	cmd.Flags().StringVar(&f.path, "from", "", "the older routes `file`")
	return f
}

// load reads the older file, and today's at path.
func (f *fromFlag) load(path string, options config.Options) (old, today *model.Routes, err error) {
	if f.path == "" {
		return nil, nil, usageError("--from must name the older routes file")
	}
	return config.LoadChange(f.path, path, options)
}

func addTimeFlag(cmd *cobra.Command, at *model.Since, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error { return at.UnmarshalText([]byte(text)) })
}

// addLogFlag adds --log-level. Call the result once the flags are parsed.
func addLogFlag(cmd *cobra.Command) func() *slog.Logger {
	var level slog.Level
	cmd.Flags().TextVar(&level, "log-level", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	return func() *slog.Logger { return telemetry.Logger(cmd.ErrOrStderr(), level) }
}

// completeNames completes a command's first argument with names from the routes file.
func completeNames[V any](file *routesFlags, entries func(*model.Routes) map[model.Name]V) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if routes, err := file.loadWithStandIns(); err == nil && len(args) == 0 {
			for name := range model.Sorted(entries(routes)) {
				names = append(names, string(name))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeSubscriptions(file *routesFlags) cobra.CompletionFunc {
	return completeNames(file, func(routes *model.Routes) map[model.Name]*model.Subscription { return routes.Subscriptions })
}
