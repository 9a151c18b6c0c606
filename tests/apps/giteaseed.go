package apps

import (
	"context"
	"fmt"
	"net/http"
)

const readme = `# Shop

A small web shop. It keeps a catalogue, takes orders and prints labels for parcels.

## Set up

1. Copy ` + "`settings.py`" + ` and fill in your currency.
2. Import the catalogue.
3. Start the server.

## Shipping

| Region | Carrier | Days | Price |
|---|---|---|---|
| Domestic | Road | 2 | 4.90 |
| Europe | Rail | 5 | 11.50 |
| Americas | Air | 7 | 23.75 |
| Oceania | Sea | 31 | 18.20 |

Orders over 80.00 ship free within the country. See [the prices](prices.csv) for each article.
`

var (
	giteaFiles = [][2]string{
		{"README.md", readme},
		{"settings.py", "CURRENCY = \"EUR\"\n\ndef tax(price):\n    return price * 0.19\n"},
		{"prices.csv", "Article,Name,Stock,Price\nA-100,Kettle,14,39.90\nA-101,Toaster,0,27.50\nA-102,Blender,6,64.00\nA-103,Grinder,23,18.75\nA-104,Scales,9,12.30\n"},
	}
	giteaLabels = [][2]string{{"bug", "#ee0701"}, {"documentation", "#0075ca"}, {"enhancement", "#84b6eb"}, {"question", "#cc317c"}}
	// Each part has an issue for each fault. That makes more than one page of them.
	shopParts  = []string{"Checkout", "Catalogue", "Invoice", "Search", "Basket", "Newsletter"}
	shopFaults = []string{"rounds totals wrongly", "needs a help page", "should remember the last choice", "is slow on phones"}
)

// Reset makes the repository anew: three files, four labels, 24 open issues, and then one open pull request.
func (g *Gitea) Reset(ctx context.Context) error {
	_ = g.Call(ctx, http.MethodDelete, repositoryAPI, nil, nil) // There is none at first. If one stays, the next call fails.
	var err error
	post := func(path string, body object) (id int) {
		var made struct{ ID int }
		if err == nil {
			err = g.Call(ctx, http.MethodPost, path, body, &made)
		}
		return made.ID
	}
	post("/api/v1/user/repos", object{"name": "shop", "description": "A small web shop", "default_branch": "main"})
	var files []object
	for _, file := range giteaFiles {
		files = append(files, object{"operation": "create", "path": file[0], "content": encode(file[1])})
	}
	post(repositoryAPI+"/contents", object{"message": "Start the shop", "files": files})
	var labels []int
	for _, label := range giteaLabels {
		labels = append(labels, post(repositoryAPI+"/labels", object{"name": label[0], "color": label[1]}))
	}
	for i, part := range shopParts {
		for j, fault := range shopFaults {
			body := fmt.Sprintf("First seen with order %d, in release 2.%d.\n\nIt happens on every visit.", 70310+97*i+13*j, i)
			post(repositoryAPI+"/issues", object{"title": part + " " + fault, "body": body, "labels": labels[j : j+1]})
		}
	}
	post(repositoryAPI+"/contents/RETURNS.md", object{"message": "Describe returns", "new_branch": "returns", "content": encode("Returns are free for 30 days.\n")})
	post(repositoryAPI+"/pulls", object{"title": "Describe returns", "head": "returns", "base": "main"})
	return err
}
