package tasks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
)

func jupyter(ctx context.Context, o apps.Options) (Suite, error) {
	j, err := apps.StartJupyter(ctx, o)
	if err != nil {
		return Suite{}, err
	}
	const sum = "total = sum(range(100))\nprint('Sum', total)"
	tasks := []Task{{
		Name: "Log in and read a file",
		Steps: []step{
			open(j.URL + "/login"),
			leaving(submit(field("Password or token*"), apps.JupyterToken)),
			doubleClick(text("notes.md")),
			read("stocktaking", `stocktaking is in week (\d+)`),
		},
		Judge: func(_ context.Context, answers []string) error {
			notes, err := os.ReadFile(filepath.Join(j.Files, "notes.md"))
			return errors.Join(err, same(fmt.Sprint("whether the file holds ", answers), strings.Contains(string(notes), "week "+answers[0]+"."), true))
		},
	}, {
		Name: "Run a cell and rename the notebook",
		Steps: []step{
			open(j.URL + "/lab?reset"),
			click(text("Python 3*")),
			read("Idle", `\| Idle`),
			fill(field(""), sum),
			press("Shift+Enter"),
			read("Sum", `Sum (\d+)`),
			press("Control+s"),
			fill(field("File name"), "sums.ipynb"),
			click(button("Rename*")),
		},
		Judge: func(_ context.Context, answers []string) error {
			cells, err := j.Notebook("sums.ipynb")
			return errors.Join(err, same("the cells", cells, []apps.Cell{{Source: sum, Output: "Sum " + answers[0] + "\n"}, {}}))
		},
	}}
	return Suite{tasks, j.Reset, j.Stop}, nil
}
