package actions

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"regexp"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
)

// previewChars is how much of a CSV file its reply shows, unless the call asks for more.
const previewChars = 1000

func init() { handle(browser.Reading, text) }

func text(ctx context.Context, page browser.Page, p action.Text) (*action.TextReply, error) {
	if p.Format == "csv" {
		return saveTable(ctx, page, p)
	}
	if page.Call.Request.ForModel {
		p.MaxChars = cmp.Or(p.MaxChars, modelChars)
	}
	return page.Content().Text(ctx, p)
}

func saveTable(ctx context.Context, page browser.Page, p action.Text) (*action.TextReply, error) {
	table, err := page.Content().Table(ctx, p.Selector)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	writer := csv.NewWriter(&file)
	for _, row := range table.Rows {
		for i, cell := range row {
			row[i] = asSpreadsheetText(page.Hide(cell))
		}
		if len(row) == 1 && row[0] == "" {
			// An empty line would be no row at all.
			writer.Flush()
			file.WriteString("\"\"\n")
		} else if err := writer.Write(row); err != nil {
			return nil, err
		}
	}
	writer.Flush()
	whole := file.String()
	saved, err := page.Call.Files.SaveMedia("csv", &file)
	if err != nil {
		return nil, err
	}
	switch {
	case table.Unfinished:
		page.Call.Note("Time ran out while scrolling the grid, so the file lacks its last rows. Raise timeoutMs.")
	case table.Total > 0:
		page.Call.Note("The page says that the table has %d rows. The file has those that scrolling brings; the others may be on other pages, or collapsed.", table.Total)
	}
	preview := dom.FirstChars(whole, cmp.Or(p.MaxChars, previewChars))
	return &action.TextReply{Text: preview, Truncated: len(preview) < len(whole), Path: saved.Path, Rows: len(table.Rows), Columns: len(table.Rows[0])}, nil
}

var (
	formulaStart = regexp.MustCompile(`^\s*[-=+@＝＋－＠]`)
	// A spreadsheet takes these for the numbers that they are, and a lone sign for text.
	signedNumber = regexp.MustCompile(`^[-+](\p{Sc}?\d[\d,]*(\.\d+)?%?|\.\d+)?$`)
)

// asSpreadsheetText puts an apostrophe before a cell that a spreadsheet would run as a formula.
func asSpreadsheetText(cell string) string {
	if formulaStart.MatchString(cell) && !signedNumber.MatchString(cell) || strings.IndexAny(cell, "\t\r") == 0 {
		return "'" + cell
	}
	return cell
}
