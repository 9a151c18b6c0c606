package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/client"
	"github.com/sandboxbrowser/sandbox-browser/controller/mcp"
)

func allowFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "allow", Usage: "A `HOST:PORT` that its pages may reach while it runs, such as localhost:5173. Needs the operator's secret"}
}

// withAllowed holds the ports of allowFlag for the binding's client until ctx ends.
func withAllowed(ctx context.Context, daemon *client.Client, binding *mcp.Binding, given []string) (mcp.Controller, error) {
	if len(given) == 0 {
		return daemon, nil
	}
	binding.Caller.Client = "mcp-" + rand.Text()
	allowing, err := daemon.Allow(ctx, binding.Caller, strings.Split(strings.Join(given, ","), ","))
	if errors.Is(err, action.Unavailable) { // A client would only drop us, whereas each call asks again and says what is wrong.
		return allowing, nil
	}
	return allowing, err
}
