package apps

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
)

// The account in Gitea, and its repository.
const (
	GiteaUser     = "tester"
	GiteaPassword = "only-for-tests-4821"
	// GiteaRepository is the path of the repository's page.
	GiteaRepository = "/" + GiteaUser + "/shop"

	repositoryAPI = "/api/v1/repos" + GiteaRepository
)

// Gitea has one account, and the public repository that Reset describes.
type Gitea struct{ *Server }

const giteaSettings = `RUN_MODE = prod
WORK_PATH = %[1]s
[server]
HTTP_ADDR = %[2]s
HTTP_PORT = %[3]s
ROOT_URL = %[4]s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
[indexer]
ISSUE_INDEXER_TYPE = db
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// StartGitea returns once the repository is filled. The caller stops it.
func StartGitea(ctx context.Context, o Options) (_ *Gitea, err error) {
	s, err := newServer("gitea", o)
	if err != nil {
		return nil, err
	}
	defer s.stopIfFailed(&err)
	settings := filepath.Join(s.Dir, "app.ini")
	if err := os.WriteFile(settings, fmt.Appendf(nil, giteaSettings, s.Dir, s.host, s.port, s.URL), 0o600); err != nil {
		return nil, err
	}
	// Gitea refuses to run as root.
	gitea := []string{"unshare", "--user", "--map-user=1000", "--map-group=1000", filepath.Join(s.installed, "conda/bin/gitea"), "--config", settings}
	if err := s.serve(ctx, "/api/healthz", append(slices.Clip(gitea), "web")...); err != nil {
		return nil, err
	}
	create := append(gitea, "admin", "user", "create", "--username", GiteaUser, "--password", GiteaPassword,
		"--email", GiteaUser+"@example.com", "--must-change-password=false")
	if said, err := s.command(ctx, create...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("creating Gitea's user: %w: %s", err, said)
	}
	// A token spares each call the hashing of a password.
	s.authorization = "Basic " + encode(GiteaUser+":"+GiteaPassword)
	var token struct{ SHA1 string }
	if err := s.Call(ctx, http.MethodPost, "/api/v1/users/"+GiteaUser+"/tokens", object{"name": "tests", "scopes": []string{"all"}}, &token); err != nil {
		return nil, err
	}
	s.authorization = "token " + token.SHA1
	g := &Gitea{s}
	return g, g.Reset(ctx)
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// Issue is an issue or a pull request.
type Issue struct {
	Number             int
	Title, Body, State string
	Labels             []struct{ Name string }
	// PullRequest is nil for an issue.
	PullRequest *struct{ Merged bool } `json:"pull_request"`
}

// Issues lists the repository's issues and pull requests, open and closed, newest first.
func (g *Gitea) Issues(ctx context.Context) ([]Issue, error) {
	var issues []Issue
	err := g.Call(ctx, http.MethodGet, repositoryAPI+"/issues?state=all&limit=50", nil, &issues)
	return issues, err
}

// Comments returns the text of each comment on an issue.
func (g *Gitea) Comments(ctx context.Context, issue int) ([]string, error) {
	var comments []struct{ Body string }
	err := g.Call(ctx, http.MethodGet, fmt.Sprintf("%s/issues/%d/comments", repositoryAPI, issue), nil, &comments)
	var bodies []string
	for _, comment := range comments {
		bodies = append(bodies, comment.Body)
	}
	return bodies, err
}

// File returns a file of the main branch.
func (g *Gitea) File(ctx context.Context, path string) (string, error) {
	var file struct{ Content []byte }
	err := g.Call(ctx, http.MethodGet, repositoryAPI+"/contents/"+path, nil, &file)
	return string(file.Content), err
}
