package tasks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
	"github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
)

const (
	newRepository = "/api/v1/repos/" + apps.GiteaUser + "/warehouse"
	newSettings   = "CURRENCY = 'CHF'\nTAX = 0.081\n"
)

func gitea(ctx context.Context, o apps.Options) (Suite, error) {
	g, err := apps.StartGitea(ctx, o)
	if err != nil {
		return Suite{}, err
	}
	shop := g.URL + apps.GiteaRepository
	issue := func(ctx context.Context, title string) (apps.Issue, error) {
		issues, err := g.Issues(ctx)
		for _, issue := range issues {
			if issue.Title == title {
				return issue, nil
			}
		}
		return apps.Issue{}, errors.Join(err, fmt.Errorf("no issue is called %q", title))
	}
	tasks := []Task{{
		Name: "Log in and create a repository",
		Steps: []step{
			open(g.URL + "/user/login"),
			fill(field("Username*"), apps.GiteaUser),
			leaving(submit(field("Password*"), apps.GiteaPassword)),
			leaving(click(link("New Repository"))),
			fill(field("Repository Name*"), "warehouse"),
			fill(field("Description"), "Shelves and stock"),
			click(element{Roles: "checkbox", Name: "Make repository private"}),
			leaving(click(button("Create Repository"))),
			read("Quick Guide", `Quick Guide`),
		},
		Judge: func(ctx context.Context, _ []string) error {
			type repository struct {
				Description string
				Private     bool
			}
			var made repository
			err := g.Call(ctx, http.MethodGet, newRepository, nil, &made)
			return errors.Join(err, same("the repository", made, repository{"Shelves and stock", true}))
		},
	}, {
		Name: "Open an issue with a label",
		Steps: []step{
			open(shop + "/issues"),
			leaving(click(element{Roles: "link button", Name: "New Issue"})),
			fill(field("Title"), "Vouchers are refused"),
			fill(field("Leave a comment"), "The code SPRING gives an error."),
			click(text("Labels")),
			click(text("bug")),
			pausing(click(field("Title"))), // Closes the menu.
			leaving(click(button("Create Issue"))),
			read("Vouchers", `Vouchers are refused #(\d+)`),
		},
		Judge: func(ctx context.Context, answers []string) error {
			made, err := issue(ctx, "Vouchers are refused")
			return errors.Join(err, same("the issue", fmt.Sprint(made.Number, made.Labels, made.Body), answers[0]+" [{bug}]The code SPRING gives an error."))
		},
	}, {
		Name: "Search for an issue and answer it",
		Steps: []step{
			open(shop + "/issues"),
			leaving(submit(field("Search*"), "Checkout")),
			leaving(click(link("Checkout is slow on phones"))),
			read("order", `with order (\d+)`),
			pausing(fill(field("Leave a comment"), "Refunded order "+agent.Answer)),
			leaving(click(button("Comment"))),
			read("Refunded", `commented.*Refunded order`),
		},
		Judge: func(ctx context.Context, answers []string) error {
			found, err := issue(ctx, "Checkout is slow on phones")
			if err != nil || !strings.Contains(found.Body, "order "+answers[0]+",") {
				return errors.Join(err, fmt.Errorf("the order %s is not in %q", answers[0], found.Body))
			}
			comments, err := g.Comments(ctx, found.Number)
			return errors.Join(err, same("the comments", comments, []string{"Refunded order " + answers[0]}))
		},
	}, {
		Name: "Read two tables",
		Steps: []step{
			open(shop),
			read("Americas", `Americas\W+Air\W+7\W+(\d+\.\d+)`),
			leaving(click(link("prices.csv"))),
			read("Blender", `Blender\W+6\W+(\d+\.\d+)`),
		},
		Judge: func(ctx context.Context, answers []string) error {
			readme, err := g.File(ctx, "README.md")
			prices, err2 := g.File(ctx, "prices.csv")
			right := strings.Contains(readme, "Air | 7 | "+answers[0]+" |") && strings.Contains(prices, "Blender,6,"+answers[1]+"\n")
			return errors.Join(err, err2, same(fmt.Sprint("whether the files hold ", answers), right, true))
		},
	}, {
		Name: "Edit a file",
		Steps: []step{
			open(shop),
			leaving(click(link("settings.py"))),
			leaving(click(link("Edit File"))),
			pausing(code(field("Editor content*"), newSettings)),
			leaving(click(button("Commit Changes"))),
			read("Update settings.py", `Update settings\.py.*CHF`),
		},
		Judge: func(ctx context.Context, _ []string) error {
			content, err := g.File(ctx, "settings.py")
			return errors.Join(err, same("the file", content, newSettings))
		},
	}, {
		Name: "Merge a pull request",
		Steps: []step{
			open(shop + "/pulls"),
			leaving(click(link("Describe returns"))),
			click(button("Create merge commit")),
			read("Cancel", `Cancel`),
			leaving(click(button("Create merge commit"))),
			read("successfully merged", `successfully merged`),
		},
		Judge: func(ctx context.Context, _ []string) error {
			_, err := g.File(ctx, "RETURNS.md")
			return err
		},
	}}
	reset := func(ctx context.Context) error {
		_ = g.Call(ctx, http.MethodDelete, newRepository, nil, nil) // If it stays, creating it fails.
		return g.Reset(ctx)
	}
	return Suite{tasks, reset, g.Stop}, nil
}
