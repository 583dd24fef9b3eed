package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hopgate/hopgate/cmd/gateway/internal/terminal"
	"github.com/hopgate/hopgate/internal/auth/provider"
	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/expr"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/internal/wire/payload"
)

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send <message> [body]",
		Short: "Publish one event to a running gateway",
		Long: `Publish one event, signed as the message's provider would, or with the token of a client that may publish it.
The body is the text itself, @file, or - for standard input. Without one, a sample is sent.
The event is real, and is delivered like any other. Exit with 1 if the gateway refuses it.`,
		Example: `  gateway send order.created '{"order_id": 1}'
  gateway send github @push.json -H 'X-GitHub-Event: push'`,
		Args: cobra.RangeArgs(1, 2),
	}
	file, header := addRoutesFlags(cmd), addHeaderFlag(cmd)
	to := cmd.Flags().String("to", "", "the gateway's `URL`; by default, server.listen on this machine")
	cmd.ValidArgsFunction = completeNames(file, func(routes *model.Routes) map[model.Name]*model.Message { return routes.Messages })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		routes, err := file.loadWithStandIns() // so that it needs no secret but the one that it uses
		if err != nil {
			return err
		}
		message, err := config.Find("message", routes.Messages, args[0])
		if err != nil {
			return err
		}
		sent := &provider.Request{Header: header()}
		if len(args) == 1 {
			sent.Body = addSample(message, sent.Header)
		} else if sent.Body, err = readArgument(cmd, args[1]); err != nil {
			return err
		}
		if err := authenticate(routes, message, sent); err != nil {
			return fmt.Errorf(`%w; send a test event from the provider, or try the event with "gateway explain"`, err)
		}

		base, client := clientFor(&routes.Server, *to)
		client.Timeout = message.Timeout + message.ReplySettings().Timeout + 10*time.Second
		request, err := http.NewRequestWithContext(cmd.Context(), http.MethodPost, base+"/"+message.Route()+"/"+string(message.Name), bytes.NewReader(sent.Body))
		if err != nil || !strings.HasPrefix(request.URL.Scheme, "http") {
			return usageError("--to must be a URL, such as http://127.0.0.1:8080")
		}
		request.Header, request.URL.RawQuery = sent.Header, sent.Query
		return post(cmd.OutOrStdout(), client, request)
	}
	return cmd
}

// authenticate replaces no header that the user has given, except a signature.
func authenticate(routes *model.Routes, message *model.Message, r *provider.Request) error {
	contentType := wire.JSON
	if message.Content == model.Opaque && payload.IsForm(r.Body) {
		contentType = payload.FormType
	}
	r.Header.Set("Content-Type", cmp.Or(r.Header.Get("Content-Type"), contentType))
	if source := message.Source; source != nil {
		now := time.Now()
		if ref := source.Sender.Timestamp(); ref != nil && ref.BodyKeys() != nil {
			r.Body = withField(r.Body, ref.BodyKeys(), now.UnixMilli())
		}
		return source.Sender.Sign(r, now)
	}
	for _, client := range model.Sorted(routes.Clients) {
		if client.Messages[message.Name] && r.Header.Get("Authorization") == "" && len(client.Tokens) > 0 && !client.Unset {
			r.Header.Set("Authorization", "Bearer "+client.Tokens[0].Reveal())
		}
	}
	return nil
}

// withField returns a JSON object with one field set, or any other body as it is.
func withField(body []byte, keys []string, value any) []byte {
	decoded, _ := expr.Input{Body: body}.DecodeBody()
	object, ok := decoded.(map[string]any)
	if !ok {
		return body
	}
	setField(object, keys, value)
	body, _ = json.Marshal(object) // it was read from JSON
	return body
}

// clientFor returns the gateway's URL, and a client for it. On this machine, it trusts the file's own certificate.
func clientFor(server *model.Server, to string) (string, *http.Client) {
	transport := &http.Transport{}
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	switch {
	case to != "":
		transport.Proxy = http.ProxyFromEnvironment
		return strings.TrimSuffix(to, "/"), client
	case server.TLS == nil:
		return "http://" + localAddress(server.Listen), client
	}
	own := server.TLS.Certificates[0].Leaf
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: cmp.Or(own.DNSNames...)}
	transport.TLSClientConfig.RootCAs.AddCert(own)
	return "https://" + localAddress(server.Listen), client
}

func post(out io.Writer, client *http.Client, request *http.Request) error {
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%w; start the gateway, or name it with --to", errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
	if text := strings.TrimSpace(string(answer)); text != "" {
		fmt.Fprintln(out, terminal.Safe(text))
	}
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return errors.New("the gateway answered 401; set the variable of the provider's secret, or of a client's token, as the gateway has it, or pass a JWT with -H 'Authorization: Bearer ...'")
	case response.StatusCode/100 != 2:
		return fmt.Errorf("the gateway answered %d", response.StatusCode)
	}
	return err
}
