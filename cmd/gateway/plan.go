package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/change"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
)

type planReport struct {
	OK bool `json:"ok"`
	change.Report
	NotChecked string `json:"not_checked,omitempty"` // why the broker was not asked
}

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan --from <older file>",
		Short: "Show what a change to the routes will do",
		Long: `Show what a change will declare, unbind and leave behind, what needs a restart, and what the broker would refuse.
It changes nothing, and needs no broker or secret. If it can reach the broker, it checks against that too.
Exit with 1 if the change cannot be applied.`,
		Example: `  git show HEAD:routes.yaml > old.yaml && gateway plan --from old.yaml
  git worktree add ../old HEAD && gateway plan --from ../old/routes.yaml   # with included files`,
		Args: cobra.NoArgs,
	}
	file, asJSON, from := addRoutesFlags(cmd), addJSONFlag(cmd), addFromFlag(cmd)
	file.addBrokerFlag(cmd)
	offline := cmd.Flags().Bool("offline", false, "do not ask the broker")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		old, next, err := from.load(file.path, file.standInOptions())
		if err != nil {
			return err
		}
		report := planReport{Report: change.Between(old, next), NotChecked: "--offline is set"}
		if !*offline {
			report.NotChecked = askBrokerToForesee(cmd.Context(), old, next, &report.Report)
		}
		report.OK = len(report.Refused) == 0
		if *asJSON {
			err = printJSON(cmd, report)
		} else {
			printPlan(cmd.OutOrStdout(), report, next.Broker.Topology)
		}
		if !report.OK {
			err = errors.Join(err, errors.New("the change cannot be applied as it is"))
		}
		return err
	}
	return cmd
}

// askBrokerToForesee adds the broker's refusals to a report, or else returns why it could not.
func askBrokerToForesee(ctx context.Context, old, next *model.Routes, report *change.Report) (notChecked string) {
	switch {
	case next.Broker.InMemory():
		return "it is in memory"
	case next.Broker.URLs[0].Reveal().Host == config.UnsetHost:
		return "broker.url is unset"
	}
	broker, err := dial(ctx, next)
	if err != nil {
		return errorLines(err)[0]
	}
	defer broker.Close()
	for _, line := range errorLines(broker.Foresee(old)) {
		report.AddRefusal(line)
	}
	return ""
}

func printPlan(out io.Writer, r planReport, mode model.TopologyMode) {
	declared, unbound := "Declared", "Unbound"
	if mode == model.Verify {
		declared, unbound = `To be declared first, with "gateway topology apply"`, `To be unbound, with "gateway topology prune"`
	}
	var refused []string
	for _, refusal := range r.Refused {
		refused = append(refused, refusal.Reason)
		for i, step := range refusal.Steps {
			refused = append(refused, fmt.Sprintf("  %d. %s", i+1, step))
		}
	}
	printed := 0
	section := func(heading string, lines []string) {
		if len(lines) == 0 {
			return
		}
		printed++
		fmt.Fprintf(out, "%s:\n", heading)
		for _, line := range lines {
			fmt.Fprintf(out, "  %s\n", terminal.Safe(line))
		}
		fmt.Fprintln(out)
	}
	section(declared, r.Declared)
	section(unbound, r.Unbound)
	section("Orphaned, and left on the broker", r.Orphaned)
	section("Needs a restart", r.Restart)
	section("Taken from queued messages", r.Queued)
	section("To do by hand", r.ByHand)
	section("Refused", refused)
	if printed == 0 {
		fmt.Fprintln(out, "Nothing changes on the broker, and a reload applies the rest.")
	}
	if r.NotChecked == "" {
		fmt.Fprintln(out, "This was checked against the broker.")
	} else {
		fmt.Fprintf(out, "This was not checked against the broker: %s.\n", terminal.Safe(r.NotChecked))
	}
}
