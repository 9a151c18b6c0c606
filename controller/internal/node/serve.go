package node

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/audit"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/vault"
	"github.com/sandboxbrowser/sandbox-browser/internal/version"
)

// armedUploadLife is longer than an upload waits for the next file chooser.
const armedUploadLife = 3 * time.Minute

// Machine is the controller on the node's own machine.
type Machine interface {
	// Settings returns the current settings.
	Settings() (*config.Settings, error)
	// Profiles lists the profiles that work here.
	Profiles(settings *config.Settings) []string
	// Viewer returns what serves the calls of a page that shows a profile's browser.
	Viewer(profile string) (http.Handler, error)
	// Do runs a request on a browser of this machine.
	Do(ctx context.Context, caller action.Caller, request action.Request, folder *files.Folder) (action.Result, error)
}

// server is the node's end of a link. It checks each call against the node's own settings, whatever the gateway allows.
type server struct {
	machine   Machine
	questions *approvals.Queue
}

func (s server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+offerPath, s.serveOffer)
	mux.HandleFunc("POST "+viewPath+"{profile}", s.serveTunnel)
	routeQuestions(mux, s.questions)
	open := &receipts{awaited: map[string]*receipt{}}
	var cancels sync.Map // the context.CancelCauseFunc of each call under way, by its id
	mux.HandleFunc("POST "+callPath, func(w http.ResponseWriter, r *http.Request) { s.serveCall(w, r, open, &cancels) })
	mux.HandleFunc("POST "+receiptPath+"{name}", open.serve)
	mux.HandleFunc("POST "+cancelPath+"{id}", func(_ http.ResponseWriter, r *http.Request) {
		if cancel, running := cancels.Load(r.PathValue("id")); running {
			cancel.(context.CancelCauseFunc)(nil)
		}
	})
	return mux
}

func allows(settings *config.Settings, profile string) bool {
	proxy := settings.NodeHost.BrowserProxy
	return proxy.Enabled && (len(proxy.AllowProfiles) == 0 || slices.Contains(proxy.AllowProfiles, profile))
}

func (s server) serveOffer(w http.ResponseWriter, _ *http.Request) {
	offer := nodeOffer{Version: version.String()}
	if settings, err := s.machine.Settings(); err == nil {
		offer.DefaultProfile = settings.Browser.DefaultProfile
		for _, profile := range s.machine.Profiles(settings) {
			if allows(settings, profile) {
				offer.Profiles = append(offer.Profiles, profile)
			}
		}
	}
	_ = json.NewEncoder(w).Encode(offer)
}

func (s server) serveCall(w http.ResponseWriter, r *http.Request, open *receipts, cancels *sync.Map) {
	var call incomingCall
	defer call.cleanUp()
	answer, err := s.run(r.Context(), &call, r.Body, cancels)
	if err != nil {
		answer = answerHead{Error: action.AsError(err)}
	}
	answer.Back, answer.Facts = call.parcel.Back, call.facts
	var expected *receipt
	if call.confirms && !call.incomplete && call.folder.AwaitsDelivery() {
		expected = open.expect(call.folder)
		answer.Receipt = expected.name
		defer open.resolve(expected.name, false)
	}
	if writeStream(w, answer, call.produced) != nil {
		panic(http.ErrAbortHandler) // Reset the stream, so that half a file is not taken for a whole one.
	}
	if expected != nil {
		expected.await(w, r)
	} else if call.folder != nil {
		call.folder.Delivered(!call.incomplete)
	}
}

// incomingCall holds what a call must release.
type incomingCall struct {
	folder   *files.Folder
	produced []*os.File
	confirms bool
	parcel   vault.Parcel
	facts    audit.Facts
	// incomplete means that the answer lacks files that the action gave.
	incomplete bool
	// keepUploads is how long the browser may yet need the call's own copies. It has usually been given other copies.
	keepUploads time.Duration
}

func (call *incomingCall) cleanUp() {
	closeAll(call.produced)
	if call.folder != nil {
		call.folder.Delivered(false)
		call.folder.Discard(call.keepUploads)
	}
}

func (s server) run(stream context.Context, call *incomingCall, body io.Reader, cancels *sync.Map) (answerHead, error) {
	archive := tar.NewReader(body)
	var head callHead
	if err := readHead(archive, maxCallBytes, &head); err != nil {
		return answerHead{}, action.Errorf(action.InvalidRequest, "the node cannot read the call: %w", err)
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(stream))
	defer cancel(nil)
	defer context.AfterFunc(stream, func() { cancel(target.ErrCutOff) })()
	cancels.Store(head.ID, cancel)
	defer cancels.Delete(head.ID)
	head.Action = strings.TrimPrefix(head.Action, limitedPrefix)
	if action.Lookup(head.Action) == nil {
		return answerHead{}, action.Errorf(action.Unsupported, "the node runs release %s, which has no action %.40q; upgrade it", version.String(), head.Action)
	}
	request, err := action.Decode(head.Action, head.Request)
	if err != nil {
		return answerHead{}, err
	}
	settings, err := s.machine.Settings()
	if err != nil {
		return answerHead{}, fmt.Errorf("on the node: %w", err)
	}
	request.Profile = cmp.Or(request.Profile, settings.Browser.DefaultProfile)
	if err := permit(settings, request); err != nil {
		return answerHead{}, err
	}
	caller := action.Caller{Session: head.Session, Agent: head.Agent, Client: target.GatewayClient + head.Client, Operator: head.Operator, Permissions: head.Permissions}
	call.folder = files.For(settings.Service.Files, action.Caller{Session: head.Session, Agent: "gateway:" + head.Agent}).Scratch(head.MaxFileSize)
	call.confirms = head.Confirms
	if positions, _ := request.Files(); len(positions) > 0 {
		paths, err := receiveUploads(archive, head.Uploads, call.folder)
		if err != nil {
			return answerHead{}, err
		}
		if request = request.WithFiles(paths, ""); request.Traits().KeepsFiles {
			call.keepUploads = armedUploadLife
		}
	}
	// A gateway that disconnects before the end of its stream tells its caller that the action did not run.
	if _, err := io.Copy(io.Discard, body); err != nil {
		return answerHead{}, err
	}
	if head.Parcel != nil {
		call.parcel = *head.Parcel
	}
	result, err := s.machine.Do(audit.WithFacts(vault.WithParcel(ctx, &call.parcel), &call.facts), caller, request, call.folder)
	if err != nil {
		return answerHead{}, err
	}
	if reply, ok := result.Reply.(*action.ProfilesReply); ok {
		reply.Profiles = slices.DeleteFunc(reply.Profiles, func(p action.ProfileInfo) bool { return !allows(settings, p.Name) })
	}
	if err := call.attachFiles(result); err != nil {
		call.incomplete = true
		return answerHead{}, err
	}
	encoded, err := result.MarshalJSON()
	return answerHead{Result: encoded, Hidden: call.folder.Hidden()}, err
}

func permit(settings *config.Settings, request action.Request) error {
	_, isListing := request.Params.(action.Profiles)
	switch spec := request.Spec(); {
	case !settings.NodeHost.BrowserProxy.Enabled:
		return action.Errorf(action.Forbidden, "this node offers no browser: nodeHost.browserProxy.enabled is false there")
	case spec.OperatorOnly || spec.Scope == action.ScopeStore || spec.Target != "" || request.Target != "" || request.Node != "":
		return action.Errorf(action.Forbidden, "%s never crosses a node link; run it on the node itself", spec.Name)
	case !isListing && !allows(settings, request.Profile):
		return action.Errorf(action.Forbidden, "browser profile not allowed: %q is not in the node's nodeHost.browserProxy.allowProfiles; the profiles action lists those that are", request.Profile)
	}
	return nil
}

func receiveUploads(archive *tar.Reader, count int, folder *files.Folder) ([]string, error) {
	var paths []string
	for range min(count, files.MaxUploadFiles+maxFiles) {
		entry, err := archive.Next()
		if err != nil {
			return nil, err
		}
		if entry.Size > folder.MaxSize() {
			return nil, folder.TooLarge()
		}
		saved, err := folder.SaveUpload(entry.Name, files.Dated{Reader: archive, Modified: entry.ModTime})
		if err != nil {
			return nil, err
		}
		if parts := strings.SplitN(entry.Name, "/", 3); len(parts) == 3 {
			saved.Path = strings.TrimSuffix(saved.Path, filepath.FromSlash("/"+parts[2])) // Its folder stands for it.
		}
		paths = append(paths, saved.Path)
	}
	return slices.Compact(paths), nil
}

// attachFiles opens the result's files, and replaces each path with the file's position.
func (call *incomingCall) attachFiles(result action.Result) error {
	var paths []string
	for _, path := range result.Files() {
		if !slices.Contains(paths, *path) {
			file, err := call.folder.OpenProduced(*path)
			if err != nil {
				return err
			}
			call.produced, paths = append(call.produced, file), append(paths, *path)
		}
		*path = strconv.Itoa(slices.Index(paths, *path))
	}
	return nil
}
