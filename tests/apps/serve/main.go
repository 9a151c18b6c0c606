// Command serve runs one of the real apps until it is interrupted, for trying things by hand.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: serve gitea|jupyter|node-red HOST:PORT")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, howToEnter, err := start(ctx, os.Args[1], apps.Options{Address: os.Args[2]})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Stop()
	fmt.Printf("%s%s\nIts data and log are in %s\n", server.URL, howToEnter, server.Dir)
	<-ctx.Done()
}

func start(ctx context.Context, name string, o apps.Options) (server *apps.Server, howToEnter string, err error) {
	switch name {
	case "gitea":
		app, err := apps.StartGitea(ctx, o)
		if err != nil {
			return nil, "", err
		}
		return app.Server, fmt.Sprintf("%s (sign in as %s with %s)", apps.GiteaRepository, apps.GiteaUser, apps.GiteaPassword), nil
	case "jupyter":
		app, err := apps.StartJupyter(ctx, o)
		if err != nil {
			return nil, "", err
		}
		return app.Server, "/lab?token=" + apps.JupyterToken, nil
	case "node-red":
		app, err := apps.StartNodeRED(ctx, o)
		if err != nil {
			return nil, "", err
		}
		return app.Server, "/", nil
	}
	return nil, "", fmt.Errorf("there is no app %q: choose gitea, jupyter or node-red", name)
}
