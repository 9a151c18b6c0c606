package httpapi

import (
	"io"
	"mime"
	"net/http"
	"path/filepath"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
	"github.com/sandboxbrowser/sandbox-browser/internal/httplimit"
)

// uploadIdleTimeout is how long an upload may send nothing. As a whole it may take as long as it needs.
const uploadIdleTimeout = 30 * time.Second

func (h *Handler) sendFile(w http.ResponseWriter, r *http.Request, caller action.Caller) {
	path := r.URL.Query().Get("path")
	if path == "" {
		wire.Fail(w, action.Errorf(action.InvalidRequest, "path is required in the query: the path that a result gave"))
		return
	}
	file, err := h.controller.OpenFile(r.Context(), caller, path)
	if err != nil {
		wire.Fail(w, err)
		return
	}
	defer file.Close()
	// A page chose these bytes, so no browser may render them at the API's origin.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filepath.Base(path)}))
	if seeker, ok := file.(io.ReadSeeker); ok {
		http.ServeContent(w, r, "", time.Time{}, seeker)
	} else if _, err := io.Copy(w, file); err != nil {
		panic(http.ErrAbortHandler) // Ending normally would make a partial file look complete.
	}
}

func (h *Handler) receiveFile(w http.ResponseWriter, r *http.Request, caller action.Caller) {
	name := r.URL.Query().Get("name")
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if name == "" || mediaType == "multipart/form-data" {
		wire.Fail(w, action.Errorf(action.InvalidRequest, "send the file's name in the query and its bare bytes as the body, as in: curl --data-binary @a.pdf '/files?name=a.pdf'"))
		return
	}
	content := files.Dated{Reader: httplimit.Body(w, r, uploadIdleTimeout)}
	if modified := r.URL.Query().Get("modified"); modified != "" && content.Modified.UnmarshalText([]byte(modified)) != nil {
		wire.Fail(w, action.Errorf(action.InvalidRequest, "modified must be a time such as 2024-03-31T14:30:00Z"))
		return
	}
	path, err := h.controller.SaveUpload(r.Context(), caller, name, content)
	wire.Reply(w, wire.SavedFile{OK: true, Path: path}, err)
}
