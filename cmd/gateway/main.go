// Command gateway is Hopgate: HTTP in, RabbitMQ in the middle, webhooks out.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/config"
)

// The exit codes besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

func main() { os.Exit(run()) }

func run() int {
	log.SetOutput(io.Discard) // net/http logs unexpected bytes from webhook responses there

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program at once

	parsed := false
	root := &cobra.Command{
		Use:   "gateway",
		Short: "Publish to RabbitMQ over HTTP, and receive deliveries as webhooks",
		Example: `  gateway dev      try it, with nothing installed
  gateway init     write a routes.yaml to start from
  gateway serve    run it on RabbitMQ`,
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { parsed = true },
	}
	root.AddCommand(serveCommand(), devCommand(), checkCommand(), initCommand(), keygenCommand(), listenCommand(), versionCommand(),
		statusCommand(), traceCommand(), pauseCommand(), resumeCommand(), dlqCommand(), retriesCommand(), replayCommand(),
		explainCommand(), sendCommand(), planCommand(), topologyCommand())

	command, err := root.ExecuteContextC(ctx)
	defer flushStreams(command)
	stderr := command.ErrOrStderr()
	configErrs, invalid := errors.AsType[config.ErrorList](err)
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case !parsed || misused:
		fmt.Fprintf(stderr, "gateway: %v\nSee \"%s --help\".\n", err, command.CommandPath())
		return exitUsage
	case invalid:
		fmt.Fprintln(stderr, configErrs)
	default:
		for _, line := range errorLines(err) {
			fmt.Fprintln(stderr, "gateway:", terminal.Safe(line))
		}
	}
	return exitFailure
}

// usageError reports a command line that parses but is invalid.
type usageError string

func (e usageError) Error() string { return string(e) }

// group makes an unknown subcommand fail, where cobra would print the help and succeed.
func group(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.AddCommand(children...)
	parent.Args = cobra.NoArgs
	parent.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return parent
}
