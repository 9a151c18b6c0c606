package apps

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// JupyterToken is what JupyterLab's login page asks for. The address /lab?token=… skips that page.
const JupyterToken = "only-for-tests-7305"

// Jupyter is JupyterLab, on a folder that holds stock.csv and notes.md.
type Jupyter struct {
	*Server
	// Files is that folder.
	Files string
}

// StartJupyter starts JupyterLab. The caller stops it.
func StartJupyter(ctx context.Context, o Options) (_ *Jupyter, err error) {
	s, err := newServer("jupyter", o)
	if err != nil {
		return nil, err
	}
	defer s.stopIfFailed(&err)
	s.authorization = "token " + JupyterToken
	j := &Jupyter{s, filepath.Join(s.Dir, "files")}
	if err := j.fill(); err != nil {
		return nil, err
	}
	return j, s.serve(ctx, "/api/status", filepath.Join(s.installed, "conda/bin/jupyter-lab"), "--allow-root", "--no-browser",
		"--ip="+s.host, "--port="+s.port, "--ServerApp.port_retries=0", "--ServerApp.root_dir="+j.Files,
		"--IdentityProvider.token="+JupyterToken, "--LabApp.news_url=", "--LabApp.extension_manager=readonly",
		"--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate")
}

func (j *Jupyter) fill() error {
	return errors.Join(
		os.RemoveAll(j.Files),
		os.Mkdir(j.Files, 0o700),
		os.WriteFile(filepath.Join(j.Files, "stock.csv"), []byte("article,stock\nKettle,14\nToaster,0\nBlender,6\n"), 0o600),
		os.WriteFile(filepath.Join(j.Files, "notes.md"), []byte("# Notes\n\nThe next stocktaking is in week 37.\n"), 0o600),
	)
}

// Reset ends the kernels, forgets which documents were open, and restores the folder.
func (j *Jupyter) Reset(ctx context.Context) error {
	var sessions []struct{ ID string }
	err := j.Call(ctx, http.MethodGet, "/api/sessions", nil, &sessions)
	for _, session := range sessions {
		err = errors.Join(err, j.Call(ctx, http.MethodDelete, "/api/sessions/"+session.ID, nil, nil))
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(j.Dir, ".jupyter/lab/workspaces")), j.fill())
}

// Cell is a notebook's cell, with all that it printed or returned.
type Cell struct{ Source, Output string }

// Notebook reads a saved notebook, such as "Untitled.ipynb".
func (j *Jupyter) Notebook(name string) ([]Cell, error) {
	content, err := os.ReadFile(filepath.Join(j.Files, name))
	if err != nil {
		return nil, err
	}
	var notebook struct {
		Cells []struct {
			Source  []string
			Outputs []struct {
				Text []string
				Data struct {
					Plain []string `json:"text/plain"`
				}
			}
		}
	}
	if err := json.Unmarshal(content, &notebook); err != nil {
		return nil, err
	}
	var cells []Cell
	for _, saved := range notebook.Cells {
		cell := Cell{Source: strings.Join(saved.Source, "")}
		for _, output := range saved.Outputs {
			cell.Output += strings.Join(output.Text, "") + strings.Join(output.Data.Plain, "")
		}
		cells = append(cells, cell)
	}
	return cells, nil
}
