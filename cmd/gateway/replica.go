package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/status"
)

// replica is the admin API of a running gateway.
type replica struct{ *model.Admin }

// call decodes a successful answer into result.
func (r replica) call(ctx context.Context, method, path string, result any) error {
	answer, err := r.open(ctx, method, path, nil)
	if err != nil {
		return err
	}
	defer answer.Close()
	if err := json.NewDecoder(answer).Decode(result); err != nil {
		return r.notAGateway(http.StatusOK)
	}
	return nil
}

// open returns the body of a successful answer. The error of any other is its detail.
func (r replica) open(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+localAddress(r.Listen)+"/api/"+path, body)
	if err != nil {
		return nil, err
	}
	if len(r.Tokens) > 0 {
		request.Header.Set("Authorization", "Bearer "+r.Tokens[0].Reveal())
	}
	response, err := (&http.Client{Transport: &http.Transport{}}).Do(request) // with no proxy
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var problem struct{ Detail string }
	if err := json.NewDecoder(response.Body).Decode(&problem); err != nil || problem.Detail == "" {
		return nil, r.notAGateway(response.StatusCode)
	}
	if response.StatusCode == http.StatusUnauthorized {
		return nil, fmt.Errorf("%s; for this command, set GATEWAY_ADMIN_TOKEN to the replica's admin.token", problem.Detail)
	}
	return nil, errors.New(problem.Detail)
}

func (r replica) notAGateway(status int) error {
	return fmt.Errorf("%s gives status %d, and no answer of a gateway's", r.Listen, status)
}

// status fails if the replica is not of the routes' service. routes may be nil.
func (r replica) status(ctx context.Context, routes *model.Routes) (report status.Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	switch err := r.call(ctx, http.MethodGet, "status?scope=fleet", &report); {
	case err != nil:
		return report, err
	case report.Service == "":
		return report, fmt.Errorf("%s gives no report", r.Listen)
	case routes != nil && report.Service != string(routes.Service):
		return report, fmt.Errorf("%s is service %s", r.Listen, report.Service)
	}
	return report, nil
}

// isInMemory reports whether the replica is one of "gateway dev", which answers at once.
func (r replica) isInMemory(ctx context.Context, routes *model.Routes) bool {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	report, err := r.status(ctx, routes)
	return err == nil && report.Broker.InMemory
}

// localAddress is where a program on this machine reaches a listener.
func localAddress(listen model.Address) string {
	host, port, _ := net.SplitHostPort(string(listen))
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}

// addReachFlags adds the flags of a command that uses [reach].
func addReachFlags(cmd *cobra.Command) *routesFlags {
	file := addRoutesFlags(cmd)
	file.addBrokerFlag(cmd)
	file.addOverride(cmd, "admin", "admin.listen", "go through the replica at this admin `address`")
	return file
}

// reach does a command's work straight on the broker. With --admin, or if it cannot get
// to the broker, as with "gateway dev", it has the replica at admin.listen do it.
func reach[T any](cmd *cobra.Command, file *routesFlags, direct func(*model.Routes, *amqp.Visit) (T, error), method, path string) (T, error) {
	return reachWith(cmd, file, direct, method, func(r replica) (result T, err error) {
		err = r.call(cmd.Context(), method, path, &result)
		return result, err
	})
}

// reachWith is [reach] for a command that makes its own request, with that method.
func reachWith[T any](cmd *cobra.Command, file *routesFlags, direct func(*model.Routes, *amqp.Visit) (T, error), method string, through func(replica) (T, error)) (result T, err error) {
	r := replica{config.LoadAdmin(file.path, file.options())}
	routes, err := file.load()
	if err == nil && !cmd.Flags().Changed("admin") && !routes.Broker.InMemory() {
		var visit *amqp.Visit
		if visit, err = dial(cmd.Context(), routes); err == nil {
			defer visit.Close()
			if !cmd.Flags().Changed("broker") && r.isInMemory(cmd.Context(), routes) {
				return result, usageError(fmt.Sprintf("the routes file's broker is running, and so is a gateway with a broker in memory; choose one with --broker or with --admin %s", r.Listen))
			}
			return direct(routes, visit)
		}
	}
	if err != nil && cmd.Flags().Changed("broker") {
		return result, err
	}
	report, askErr := r.status(cmd.Context(), routes)
	if askErr == nil && report.Replica == "" {
		askErr = fmt.Errorf("the replica at %s is too old for this", r.Listen)
	}
	switch {
	case askErr != nil && cmd.Flags().Changed("admin"):
		return result, askErr
	case askErr != nil:
		return result, cmp.Or(err, askErr)
	case err != nil && !cmd.Flags().Changed("admin") && method != http.MethodGet: // it may be another gateway than was meant
		return result, fmt.Errorf("%w\nto go through the replica that answers at %[2]s, pass --admin %[2]s", err, r.Listen)
	case err != nil && !cmd.Flags().Changed("admin"):
		cmd.PrintErrf("Going through the replica at %s, since the routes file leads to no broker.\n", terminal.Safe(string(r.Listen)))
	}
	return through(r)
}
