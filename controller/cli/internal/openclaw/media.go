package openclaw

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
)

// maxSharedBytes is about the most that a chat takes.
const maxSharedBytes = 100 << 20

// mediaDir is where OpenClaw keeps what comes from chats, in inbound, and what may go to them, in outbound.
func (b Bridge) mediaDir() (string, error) {
	if file := os.Getenv("OPENCLAW_CONFIG_PATH"); file != "" && os.Getenv("OPENCLAW_STATE_DIR") == "" {
		return filepath.Join(filepath.Dir(file), "media"), nil
	}
	dataDir, err := config.DataDir(b.Settings)
	return filepath.Join(filepath.Dir(dataDir), "media"), err
}

// attachment finds a file of the chat by the path that the model was shown. OpenClaw keeps it in its media folder or in a
// workspace, under a name that cannot be guessed. root is empty for any other path.
func (t turn) attachment(given, mediaDir string) (root, local string, err error) {
	const inbound = "media/inbound/"
	slashed := filepath.ToSlash(given)
	name, isURL := strings.CutPrefix(given, "media://inbound/")
	if at := strings.LastIndex("/"+slashed, "/"+inbound); isURL {
		name, err = url.PathUnescape(name)
	} else if at >= 0 {
		name = slashed[at+len(inbound):]
	} else {
		return "", "", nil
	}
	switch {
	case err != nil || !filepath.IsLocal(name) || path.Clean(name) != name:
	case !strings.Contains(name, "/"):
		return filepath.Join(mediaDir, "inbound"), name, nil
	case isURL || !strings.HasPrefix(name, "openclaw-staged-"):
	case t.AgentWorkspace != "" && filepath.Clean(given) == filepath.Join(t.AgentWorkspace, inbound, name):
		return t.AgentWorkspace, inbound + name, nil
	case t.Workspace != "":
		return t.Workspace, inbound + name, nil
	}
	return "", "", action.Errorf(action.InvalidRequest, "%.200q is not the path of an attachment; give it as the message showed it", given)
}

var storedSuffix = regexp.MustCompile(`---[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// sendersName undoes what OpenClaw adds to the name of a file.
func sendersName(local string) string {
	name := storedSuffix.ReplaceAllString(path.Base(local), "")
	if strings.Contains(local, "/") {
		name = strings.TrimPrefix(name, "input-")
	}
	return name
}

// takeAttachments copies the files of the chat that a request names into the caller's uploads folder.
func (b Bridge) takeAttachments(ctx context.Context, t turn, request action.Request) (action.Request, error) {
	uploads, saveAs := request.Files()
	if len(uploads) == 0 {
		return request, nil
	}
	mediaDir, err := b.mediaDir()
	if err != nil {
		return request, err
	}
	uploads = slices.Clone(uploads)
	for i, given := range uploads {
		root, local, err := t.attachment(given, mediaDir)
		if err == nil && root != "" {
			uploads[i], err = b.takeAttachment(ctx, t.caller(), root, local)
		}
		if err != nil {
			return request, err
		}
	}
	return request.WithFiles(uploads, saveAs), nil
}

func (b Bridge) takeAttachment(ctx context.Context, caller action.Caller, dir, local string) (string, error) {
	missing := action.Errorf(action.NotFound, "there is no attachment %.200q; ask the person to send it again", local)
	root, err := os.OpenRoot(dir) // A sandboxed session can make links in its workspace, and none may lead out of it.
	if err != nil {
		return "", missing
	}
	defer root.Close()
	info, err := root.Lstat(local)
	if err != nil || !info.Mode().IsRegular() {
		return "", missing
	}
	file, err := root.Open(local)
	if err != nil {
		return "", missing
	}
	defer file.Close()
	return b.Service.SaveUpload(ctx, caller, sendersName(local), info.ModTime(), file)
}

// shareFiles returns a result's picture. It points the result at copies of that and, for a sandboxed session, of its other
// files, in the one folder from which every session may send to the chat. OpenClaw removes them after a day.
func (b Bridge) shareFiles(ctx context.Context, t turn, result action.Result) (picture []byte, err error) {
	picturePath := result.Image()
	for _, file := range result.Files() {
		if *file != picturePath && !t.Sandboxed {
			continue
		}
		source, failure := b.Service.OpenFile(ctx, t.caller(), *file)
		if failure != nil {
			err = errors.Join(err, failure)
			continue
		}
		var content io.Reader = source
		if *file == picturePath {
			if picture, failure = io.ReadAll(io.LimitReader(source, maxSharedBytes)); failure != nil {
				return nil, errors.Join(failure, source.Close())
			}
			content = bytes.NewReader(picture)
		}
		shared, failure := b.saveOutbound(filepath.Base(*file), content)
		if failure == nil {
			*file = shared
		}
		err = errors.Join(err, failure, source.Close())
	}
	return picture, err
}

func (b Bridge) saveOutbound(name string, content io.Reader) (string, error) {
	mediaDir, err := b.mediaDir()
	if err != nil {
		return "", err
	}
	// A chat shows the name without this suffix, which keeps other sessions from guessing the path.
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	name = files.SafeName(name)
	extension := filepath.Ext(name)
	name = fmt.Sprintf("%s---%x-%x-%x-%x-%x%s", strings.TrimSuffix(name, extension), id[:4], id[4:6], id[6:8], id[8:10], id[10:], extension)
	shared := filepath.Join(mediaDir, "outbound", name)
	if err := os.MkdirAll(filepath.Dir(shared), 0o700); err != nil {
		return "", err
	}
	file, err := os.OpenFile(shared, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	size, err := io.Copy(file, io.LimitReader(content, maxSharedBytes+1))
	if size > maxSharedBytes {
		err = action.Errorf(action.TooLarge, "the file is over %d bytes, which no chat takes", maxSharedBytes)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(shared))
	}
	return shared, nil
}
