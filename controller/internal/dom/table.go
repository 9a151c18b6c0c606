package dom

import (
	"context"
	"fmt"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// Table is the text of a table's cells. Every row has as many.
type Table struct {
	Rows [][]string `json:"rows"`
	// Total is how many rows the page says that there are, if that is more.
	Total int `json:"total"`
	// Unfinished says that time ran out while a grid was being scrolled through.
	Unfinished bool `json:"unfinished"`
}

// Table reads the table or grid that a selector or a ref names, holds or lies in, or else the page's only one.
func (p *Page) Table(ctx context.Context, selector string) (*Table, error) {
	var read struct {
		Table
		Choices []struct {
			ID    int    `json:"id"`
			About string `json:"about"`
		} `json:"choices"`
	}
	var choices []string
	err := p.readTop(ctx, func(top *document) error {
		doc, root, err := p.scope(ctx, top, "", selector)
		if err != nil {
			return err
		}
		if err := doc.read(ctx, &closedRootCount{}, "findClosedRoots"); err != nil {
			return err
		}
		err = doc.call(ctx, &read, "tableCells", root, (timeLeft(ctx) * 3 / 4).Milliseconds())
		for _, choice := range read.Choices {
			choices = append(choices, fmt.Sprintf("table [ref=%s]: %s", element{doc: doc, ID: choice.ID}.ref(), choice.About))
		}
		return err
	})
	switch {
	case err != nil:
		return nil, explain(err, refOrSelector(selector))
	case len(choices) > 0:
		return nil, action.Errorf(action.InvalidRequest, "there are several tables: give the ref of one as selector").WithPageText(strings.Join(choices, "\n"))
	case len(read.Rows) == 0:
		return nil, action.Errorf(action.ElementNotFound, "no table or grid is drawn there: take a snapshot, and give the ref of one as selector")
	}
	return &read.Table, nil
}
