package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/internal/keygen"
)

var generators = map[string]func() string{"symmetric": keygen.Symmetric, "webhook": keygen.Webhook, "token": keygen.Token}

func keygenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keygen [symmetric|webhook|token]",
		Short: "Print a fresh key",
		Long: `Print a fresh key:
  symmetric   for an encryption domain (the default)
  webhook     for a subscription's secret
  token       for a client`,
		Example:   `  echo "ORDERS_KEY=$(gateway keygen symmetric)" >> .env`,
		ValidArgs: slices.Sorted(maps.Keys(generators)),
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
	}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key := generators[append(args, "symmetric")[0]]()
		if *asJSON {
			return printJSON(cmd, map[string]string{"key": key})
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), key)
		return err
	}
	return cmd
}
