package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/client"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const outFlag = "out"

func (p *program) fileCommands() []command {
	return []command{
		withArgumentCheck(command{usage: "files put <file>", example: "report.pdf", help: "Copy a file or a folder into the uploads folder, and print the path to give to upload", run: p.putFile}),
		withArgumentCheck(command{usage: "files get <path> <file>", example: "/tmp/openclaw/downloads/a.pdf a.pdf", help: "Copy a file that a result named to this machine", run: p.getFile}),
	}
}

func (p *program) putFile(ctx *cli.Context) error {
	daemon, err := p.client()
	if err != nil {
		return err
	}
	put := func(from, name string) (string, error) {
		file, err := os.Open(from)
		if err != nil {
			return "", err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return "", err
		}
		return daemon.SaveUpload(ctx.Context, p.caller(), name, info.ModTime(), file)
	}
	from := ctx.Args().First()
	var path string
	if info, statErr := os.Stat(from); statErr == nil && info.IsDir() {
		path, err = putFolder(from, put)
	} else {
		path, err = put(from, filepath.Base(from))
	}
	if err != nil {
		return err
	}
	return p.report(outcome{OK: true, Path: path}, path)
}

// putFolder puts a folder inside a new one, so that it keeps its name and joins no earlier copy. It returns its path.
func putFolder(dir string, put func(from, name string) (string, error)) (path string, err error) {
	var names []string
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case !entry.Type().IsRegular():
			return action.Errorf(action.InvalidRequest, "%s in %s is a link or a special file; put a copy of the folder without it", name, dir)
		case len(names) == files.MaxUploadFiles:
			return action.Errorf(action.TooLarge, "%s holds more than the %d files of one upload; put it in parts, or as an archive", dir, files.MaxUploadFiles)
		}
		names = append(names, name)
		return nil
	})
	if err == nil && len(names) == 0 {
		err = action.Errorf(action.InvalidRequest, "%s holds no file", dir)
	}
	path = "folder-" + strings.ToLower(rand.Text()[:8]) + "/" + filepath.Base(dir)
	for i := 0; i < len(names) && err == nil; i++ {
		_, err = put(filepath.Join(dir, names[i]), path+"/"+names[i])
	}
	return path, err
}

func (p *program) getFile(ctx *cli.Context) error {
	daemon, err := p.client()
	if err != nil {
		return err
	}
	to := ctx.Args().Get(1)
	if err := p.fetch(ctx.Context, daemon, ctx.Args().First(), to); err != nil {
		return err
	}
	return p.report(outcome{OK: true, Path: to}, "Saved to "+to)
}

// fetch replaces the file at to only once all of it has come.
func (p *program) fetch(ctx context.Context, daemon *client.Client, path, to string) error {
	content, err := daemon.OpenFile(ctx, p.caller(), path)
	if err != nil {
		return err
	}
	defer content.Close()
	partial, err := os.CreateTemp(filepath.Dir(to), ".partial-")
	if err != nil {
		return action.Errorf(action.Failed, "cannot write %s: %w; the file is still at %s", to, cmp.Or(errors.Unwrap(err), err), path)
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, content)
	if err = errors.Join(err, partial.Close()); err != nil {
		return err
	}
	return stored.Rename(partial.Name(), to)
}

// saveAs serves --out. It reports whether it has also printed the outcome.
func (p *program) saveAs(ctx context.Context, daemon *client.Client, result action.Result, to string) (printed bool, err error) {
	snapshot, isSnapshot := result.Reply.(*action.SnapshotReply)
	if !isSnapshot {
		if paths := result.Files(); len(paths) > 0 {
			own := paths[len(paths)-1] // Downloads that happened meanwhile come first.
			err, *own = p.fetch(ctx, daemon, *own, to), to
		}
		return false, err
	}
	if snapshot.BlockedByDialog {
		return false, nil
	}
	text := snapshot.Snapshot
	if snapshot.Nodes != nil {
		if text, err = indented(result); err != nil {
			return false, err
		}
	}
	if err := os.WriteFile(to, []byte(text+"\n"), 0o600); err != nil {
		return false, err
	}
	return true, p.report(struct {
		OK        bool   `json:"ok"`
		Out       string `json:"out"`
		ImagePath string `json:"imagePath,omitempty"`
	}{true, to, snapshot.ImagePath}, "Saved to "+to)
}
