package main

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/hopgate/hopgate/amqp"
	"github.com/hopgate/hopgate/internal/model"
	"github.com/hopgate/hopgate/internal/telemetry"
)

// dial connects a command to the routes' broker.
func dial(ctx context.Context, routes *model.Routes) (*amqp.Visit, error) {
	if routes.Broker.InMemory() {
		return nil, errors.New("a broker in memory is reached only through its gateway's console and admin API")
	}
	return amqp.Dial(ctx, routes, commandLog())
}

func commandLog() *slog.Logger { return telemetry.Logger(os.Stderr, slog.LevelWarn) }
