//go:build linux

// Command sandbox-browser-entrypoint is the first process of a sandbox, where it
// is installed as openclaw-sandbox-browser. Its environment configures it.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/entrypoint"
	"github.com/sandboxbrowser/sandbox-browser/internal/version"
)

const usage = `Usage: openclaw-sandbox-browser [healthcheck | --version]

With no argument, runs Chromium as the OPENCLAW_BROWSER_* variables say.
healthcheck exits with status 0 if that Chromium answers.
`

func main() {
	if len(os.Args) > 1 && os.Args[1] == entrypoint.ConfineSubcommand {
		fmt.Fprintln(os.Stderr, entrypoint.Confine(os.Args[2:]))
		os.Exit(1)
	}
	switch strings.Join(os.Args[1:], " ") {
	case "":
		os.Exit(entrypoint.Run(slog.New(slog.NewTextHandler(os.Stderr, nil))))
	case "healthcheck":
		if err := entrypoint.CheckHealth(context.Background()); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	case "--version":
		fmt.Println("sandbox-browser-entrypoint", version.String())
	case "--help", "-h":
		fmt.Print(usage)
	default:
		fmt.Fprint(os.Stderr, usage)
		os.Exit(2)
	}
}
