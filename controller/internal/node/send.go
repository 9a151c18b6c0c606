package node

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/audit"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/vault"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	// An answer may hold baseAnswerBytes, and answerBytesPerChar for each character that the caller asked for.
	baseAnswerBytes    = 32 << 20
	answerBytesPerChar = 8
	// answerFileLimits is how many times the limit on one file all the files of an answer may hold.
	answerFileLimits = 4
	// cancelTimeout is how long a cancelled call waits for its node to hear of that.
	cancelTimeout = 2 * time.Second
)

// outgoingCall is a call with its paths taken out.
type outgoingCall struct {
	head    callHead
	uploads []*os.File
	// saveAs is where the caller wants its download.
	saveAs      string
	answerLimit int64
	call        *target.Call
	// names are those of uploads in the stream: the position of a path, a slash, and the name that the page sees.
	names []string
}

func (l *link) call(ctx context.Context, call *target.Call) (action.Reply, error) {
	defer l.calls.Add(-1)
	if l.calls.Add(1) > maxCalls {
		return nil, action.Errorf(action.Exhausted, "node %s already has %d calls under way; try again when some have ended", l.name, maxCalls).Passing()
	}
	out, err := prepare(call)
	if err != nil {
		return nil, err
	}
	defer closeAll(out.uploads)
	out.head.Parcel = vault.ParcelOf(ctx)
	stream, reset := context.WithCancel(context.WithoutCancel(ctx))
	defer reset()
	defer context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), target.ErrCutOff) {
			brief, cancel := context.WithTimeout(stream, cancelTimeout)
			defer cancel()
			l.post(brief, cancelPath+out.head.ID)
		}
		reset()
	})()
	body, err := l.request(stream, http.MethodPost, callPath, out.body())
	if err != nil {
		return nil, l.noAnswerError(ctx, call, err)
	}
	defer body.Close()
	archive := tar.NewReader(body)
	var answer answerHead
	if err := readHead(archive, out.answerLimit, &answer); err != nil {
		return nil, l.noAnswerError(ctx, call, err)
	}
	if parcel := out.head.Parcel; parcel != nil {
		parcel.Back = answer.Back
	}
	if facts := audit.FactsOf(ctx); facts != nil {
		*facts = answer.Facts.Bounded()
	}
	if answer.Error != nil {
		l.confirm(ctx, answer.Receipt)
		copyRouteAndNotes(call, answer.Error.Route, answer.Error.Notes)
		code := cmp.Or(action.Code(plainWord(string(answer.Error.Code))), action.Failed)
		failure := action.Errorf(code, "%.4000s", answer.Error.Message).WithPageText(fmt.Sprintf("%.16000s", answer.Error.PageText))
		failure.Outcome, failure.Retryable = action.Outcome(plainWord(string(answer.Error.Outcome))), answer.Error.Retryable
		return nil, failure
	}
	result, err := call.Request.Spec().DecodeResult(answer.Result)
	if err != nil {
		return nil, l.noAnswerError(ctx, call, fmt.Errorf("%w: %w", errInvalidMessage, err))
	}
	copyRouteAndNotes(call, result.Route, result.Notes)
	if err := receiveFiles(archive, result, answer.Hidden, call.Files, out.saveAs); err != nil {
		failure := action.AsError(err).WithOutcome(action.Ran)
		if failure.Code == action.Failed {
			failure.Code = action.Interrupted
		}
		failure.Message = fmt.Sprintf("the action ran on node %s, but its file did not arrive: %s", l.name, failure.Message)
		if answer.Receipt != "" {
			call.Note("The download waits on the node. Do not start it again: waitfordownload gives the file.")
		}
		return nil, failure
	}
	l.confirm(ctx, answer.Receipt)
	return result.Reply, nil
}

func copyRouteAndNotes(call *target.Call, route action.Route, notes []string) {
	call.Route.Profile = plainWord(route.Profile)
	for _, note := range notes {
		call.Note("%.2000s", note)
	}
}

func prepare(call *target.Call) (*outgoingCall, error) {
	paths, saveAs := call.Request.Files()
	if err := call.Files.CheckDownloadPath(saveAs); err != nil {
		return nil, err
	}
	out := &outgoingCall{call: call, saveAs: saveAs, answerLimit: baseAnswerBytes}
	if chars := reflect.ValueOf(call.Request.Params).FieldByName("MaxChars"); chars.IsValid() {
		out.answerLimit += answerBytesPerChar * chars.Int()
	}
	var positions []string
	var listed []files.Upload
	if len(paths) > 0 {
		var err error
		if listed, err = call.Files.ListUploads(paths); err != nil {
			return nil, err
		}
	}
	for _, each := range listed {
		file, err := call.Files.OpenUpload(each.Path)
		if err != nil {
			closeAll(out.uploads)
			return nil, err
		}
		position := strconv.Itoa(each.Index)
		out.uploads, out.names, positions = append(out.uploads, file), append(out.names, position+"/"+each.Name), append(positions, position)
	}
	positions = slices.Compact(positions)
	request := call.Request.WithFiles(positions, "")
	request.Target, request.Node = "", ""
	encoded, err := request.Encode()
	if err != nil {
		closeAll(out.uploads)
		return nil, err
	}
	out.head = callHead{
		ID: rand.Text(), Action: request.Spec().Name, Request: encoded, Uploads: len(out.uploads), MaxFileSize: call.Files.MaxSize(), Confirms: true,
		Session: call.Caller.Session, Agent: call.Caller.Agent, Client: call.Caller.Client, Operator: call.Caller.Operator,
	}
	if out.head.Permissions = limits.Of(call.Caller).ForNode(); out.head.Permissions != nil {
		out.head.Action = limitedPrefix + out.head.Action
	}
	return out, nil
}

func (out *outgoingCall) body() io.Reader {
	if len(out.uploads) == 0 {
		var whole bytes.Buffer
		_ = writeStream(&whole, out.head, nil) // Memory takes every write.
		target.MarkStarted(out.call)
		return &whole
	}
	reader, writer := io.Pipe()
	go func() {
		defer contain.Panic(func(err error) { writer.CloseWithError(err) })
		err := writeStream(writer, out.head, out.uploads, out.names...)
		// The node waits for the end of the stream before it acts.
		if err == nil {
			target.MarkStarted(out.call)
		}
		writer.CloseWithError(err)
	}()
	return reader
}

// noAnswerError describes a call that got no usable answer, and says whether it may have run.
func (l *link) noAnswerError(ctx context.Context, call *target.Call, err error) error {
	code, outcome := action.Interrupted, target.OutcomeText(call)
	if call.Outcome() == action.NotRun {
		code = action.Unavailable
	}
	switch {
	case ctx.Err() != nil:
		return action.Errorf(action.AsError(ctx.Err()).Code, "stopped waiting for node %s (%w). %s", l.name, ctx.Err(), outcome)
	case errors.Is(err, errInvalidMessage):
		return action.Errorf(code, "node %s sent an %.300v. %s. Check that it runs the same release", l.name, err, outcome)
	default:
		return action.Errorf(code, "the link to node %s was lost. %s. Its tabs stay there; `sandbox-browser nodes` shows when it is back", l.name, outcome).Passing()
	}
}

// receiveFiles stores the files that follow an answer, and puts their paths in the result. It keeps all or none.
func receiveFiles(archive *tar.Reader, result action.Result, hidden map[string][]files.Span, folder *files.Folder, saveAs string) (err error) {
	var saved []files.Saved
	defer func() {
		for _, file := range saved {
			if err != nil {
				_ = os.Remove(file.Path)
			}
		}
	}()
	downloads, room := result.Downloads(), answerFileLimits*folder.MaxSize()
	for _, reference := range result.Files() {
		position, err := strconv.Atoi(*reference)
		if err != nil || position < 0 || position > len(saved) || position >= maxFiles {
			return fmt.Errorf("%w: it names a file that it does not carry", errInvalidMessage)
		}
		var download *action.DownloadedFile
		if i := slices.IndexFunc(downloads, func(d *action.DownloadedFile) bool { return &d.Path == reference }); i >= 0 {
			download = downloads[i]
		}
		if position == len(saved) {
			entry, err := archive.Next()
			if err != nil {
				return fmt.Errorf("the link was lost: %w", err)
			}
			if room -= entry.Size; entry.Size > folder.MaxSize() || room < 0 {
				return folder.TooLarge()
			}
			file, err := store(archive, entry.Name, download, hidden, folder, requestedPath(result, download, saveAs))
			if err != nil {
				return err
			}
			saved = append(saved, file)
		}
		*reference = saved[position].Path
		if download != nil {
			download.Size, download.SHA256 = saved[position].Size, saved[position].SHA256
		}
	}
	return nil
}

// requestedPath gives the caller's path to the download that it asked for, and not to others that came with it.
func requestedPath(result action.Result, download *action.DownloadedFile, saveAs string) string {
	if reply, ok := result.Reply.(*action.DownloadReply); ok && download != nil && download.Path == reply.Download.Path {
		return saveAs
	}
	return ""
}

func store(content io.Reader, name string, download *action.DownloadedFile, hidden map[string][]files.Span, folder *files.Folder, saveAs string) (files.Saved, error) {
	if download != nil {
		return folder.SaveHiding(saveAs, download.SuggestedFilename, content, func(sha256, _ string) []files.Span { return hidden[sha256] })
	}
	extension := path.Ext(name)
	if !slices.Contains([]string{".png", ".jpg", ".jpeg", ".pdf", ".csv", ".bin", ".zip", ".har"}, extension) {
		return files.Saved{}, fmt.Errorf("%w: its file is no picture, PDF, table, trace, HAR or body of a response", errInvalidMessage)
	}
	return folder.SaveMedia(extension[1:], content)
}
