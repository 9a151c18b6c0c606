//go:build linux

// Command bench measures sandbox-browser beside its peers and prints the tables of docs/performance.md.
// Run it with `make bench`, which supplies the engine, the images and the peers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A part is the rows that share a set-up.
type part struct {
	rows []string
	run  func(*bench, context.Context) error
}

var parts = []part{
	{[]string{"start", "pool", "memory", "size"}, (*bench).compareSandboxes},
	{[]string{"relay"}, (*bench).compareRelays},
	{[]string{"large", "bounded", "article", "click", "type", "changes", "screenshot", "cli", "footprint", "characters"}, (*bench).compareTools},
	{[]string{"tasks", "frugal"}, (*bench).compareTasks},
	{[]string{"egress"}, (*bench).compareEgress},
	{[]string{"limits"}, (*bench).compareLimits},
	{[]string{"elements", "tabs", "sandboxes", "actions"}, (*bench).measureGrowth},
}

type bench struct {
	rows, sides    []string
	rounds         int
	large, article string
	// peers is the node_modules directory that holds them.
	peers, chromium      string
	image, baselineImage string
	// apps are those whose tasks are done. transcripts is the directory that gets each side's calls and replies.
	apps        []string
	transcripts string

	work   string
	site   *site
	engine *engine
	report report
}

func main() {
	log.SetFlags(log.Ltime)
	if role := os.Getenv(roleVariable); role != "" {
		log.Fatal(serveRole(role))
	}
	var known []string
	for _, part := range parts {
		known = append(known, part.rows...)
	}
	b := &bench{image: os.Getenv("SANDBOX_BROWSER_TEST_IMAGE")}
	rows := flag.String("rows", strings.Join(known, ","), "the rows to measure")
	sides := flag.String("sides", strings.Join(toolNames(), ","), "the tools to compare")
	apps := flag.String("apps", strings.Join(appNames(), ","), "the apps whose tasks to do")
	flag.StringVar(&b.transcripts, "transcripts", "out/transcripts", "the directory for the calls and replies of the tasks")
	docs := flag.String("docs", "/usr/share/doc/python3.11/html", "the directory of the pages")
	flag.IntVar(&b.rounds, "rounds", 0, "rounds for every row, in place of each row's own number")
	flag.StringVar(&b.large, "large", "library/datetime.html", "the page of about 10,000 elements")
	flag.StringVar(&b.article, "article", "tutorial/introduction.html", "the ordinary article")
	flag.StringVar(&b.peers, "peers", "", "the node_modules directory that holds the peers")
	flag.StringVar(&b.chromium, "chromium", "/usr/bin/chromium", "the browser that every tool drives")
	flag.StringVar(&b.baselineImage, "baseline", "sandbox-browser-baseline", "the image built from tests/bench/baseline")
	flag.Parse()
	b.rows, b.sides = choose("-rows", *rows, known), choose("-sides", *sides, toolNames())
	b.apps = choose("-apps", *apps, appNames())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, *docs)
	stop()
	b.report.print(os.Stdout)
	if err != nil {
		log.Fatal(err)
	}
}

func choose(flagName, list string, known []string) []string {
	chosen := strings.Split(list, ",")
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			log.Fatalf("%s has no %q: choose from %s", flagName, name, strings.Join(known, ","))
		}
	}
	return chosen
}

func (b *bench) run(ctx context.Context, docs string) (err error) {
	if b.work, err = os.MkdirTemp("", "bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.work)
	// One side runs as another user.
	if err := os.Chmod(b.work, 0o755); err != nil {
		return err
	}
	if b.engine, err = openEngine(ctx); err != nil {
		return err
	}
	defer b.engine.close()
	if b.site, err = startSite(docs); err != nil {
		return err
	}
	defer b.site.close()
	b.report.machine = b.describeMachine(ctx)

	var failures []error
	for _, part := range parts {
		if b.wants(part.rows...) && ctx.Err() == nil {
			began := time.Now()
			failures = append(failures, part.run(b, ctx))
			log.Printf("%s took %.0f s", strings.Join(part.rows, ","), time.Since(began).Seconds())
		}
	}
	if count := b.report.faults; count > 0 {
		failures = append(failures, fmt.Errorf("%d measurement(s) failed", count))
	}
	return errors.Join(append(failures, ctx.Err())...)
}

// wants reports whether any of the rows was asked for.
func (b *bench) wants(rows ...string) bool {
	return slices.ContainsFunc(rows, func(row string) bool { return slices.Contains(b.rows, row) })
}
