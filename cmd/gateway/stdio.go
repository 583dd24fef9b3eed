package main

import (
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/internal/telemetry"
)

// detachStreams lets a command that runs a gateway go on if the readers of its standard
// output and standard error stall or go away.
func detachStreams(cmd *cobra.Command) {
	signal.Ignore(syscall.SIGPIPE)
	cmd.SetOut(telemetry.NewOutput(os.Stdout))
	cmd.SetErr(telemetry.NewOutput(os.Stderr))
}

// flushStreams writes out what a command has left in detached streams.
func flushStreams(cmd *cobra.Command) {
	for _, stream := range []io.Writer{cmd.OutOrStdout(), cmd.ErrOrStderr()} {
		if output, detached := stream.(*telemetry.Output); detached {
			output.Flush()
		}
	}
}
