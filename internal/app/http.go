package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/hopgate/hopgate/internal/model"
)

// Listen binds an address, with TLS unless tlsConfig is nil. It also returns the URL that
// reaches the listener from this host.
func Listen(address model.Address, tlsConfig *tls.Config) (net.Listener, string, error) {
	listener, err := net.Listen("tcp", string(address))
	if err != nil {
		return nil, "", err
	}
	host := listener.Addr().String()
	if bound, ok := listener.Addr().(*net.TCPAddr); ok && bound.IP.IsUnspecified() {
		host = fmt.Sprintf("127.0.0.1:%d", bound.Port)
	}
	if tlsConfig != nil {
		return tls.NewListener(listener, tlsConfig), "https://" + host, nil
	}
	return listener, "http://" + host, nil
}

// Serve answers requests until ctx ends, then waits up to drain for those under way.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, drain time.Duration, log *slog.Logger) error {
	return serve(ctx, listener, handler, adminConnections, drain, log)
}

// serve is [Serve] with a limit of its own on the connections.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, limit func() int, drain time.Duration, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	limitConnections(ctx, server, limit, log)
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer cancel()
	if err := server.Shutdown(deadline); err != nil {
		server.Close()
	}
	if err := <-stopped; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
