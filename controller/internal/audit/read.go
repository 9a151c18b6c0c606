package audit

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

// followEvery is how often a log that is being followed is looked at.
const followEvery = 200 * time.Millisecond

// Read gives each entry of a log, from its rotated part on, with the line that holds it. It then calls caughtUp, and
// if that returns true, goes on with new entries until ctx ends. A line that is no entry is passed over.
func Read(ctx context.Context, file string, each func(Entry, []byte), caughtUp func() (follow bool)) error {
	older, current := &tail{path: file + ".1"}, &tail{path: file}
	defer current.close()
	olderErr := older.read(each)
	older.close() // Windows would not let the next rotation replace it.
	if err := errors.Join(olderErr, current.read(each)); err != nil || !caughtUp() {
		return err
	}
	for tick := time.Tick(followEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		rotated := current.isRotated()
		if err := current.read(each); err != nil {
			return err
		}
		if rotated {
			current.close()
		}
	}
}

// tail reads a file that may not exist yet, and whose last line may not be whole.
type tail struct {
	path    string
	file    *os.File
	lines   *bufio.Reader
	partial []byte
}

func (t *tail) read(each func(Entry, []byte)) error {
	if t.file == nil {
		switch info, err := os.Stat(t.path); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err == nil && !info.Mode().IsRegular():
			return fmt.Errorf("service.audit.path is %s, which is not a file that can be read back; read the log where that leads", t.path)
		}
		file, err := stored.Open(t.path)
		if err != nil {
			return err
		}
		t.file, t.lines, t.partial = file, bufio.NewReader(file), nil
	}
	for {
		line, err := t.lines.ReadBytes('\n')
		if t.partial = append(t.partial, line...); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var entry Entry
		if json.Unmarshal(t.partial, &entry) == nil && entry.Event != "" {
			each(entry, t.partial)
		}
		t.partial = nil
	}
}

func (t *tail) isRotated() bool {
	if t.file == nil {
		return false
	}
	open, _ := t.file.Stat()
	named, err := os.Stat(t.path)
	return err == nil && !os.SameFile(open, named)
}

func (t *tail) close() {
	if t.file != nil {
		_ = t.file.Close() // It was only read.
		t.file = nil
	}
}

// URLs lists the addresses that an entry is about.
func (e Entry) URLs() []string {
	urls := []string{e.URL}
	if e.Host != "" {
		urls = append(urls, fmt.Sprintf("https://%s:%d", e.Host, e.Port))
	}
	for _, w := range e.Writes {
		urls = append(urls, w.URL)
	}
	return urls
}

var stateWords = map[action.WriteState]string{
	action.Sent: "sent", action.Refused: "refused", action.Held: "asked about", action.Denied: "denied",
	action.Unanswered: "not approved in time", action.Withdrawn: "given up",
}

// Text is an entry as a person reads it: one line, and one below it for each thing that followed.
func (e Entry) Text() string {
	words := []string{e.Tab, e.Action, e.Name, e.Ports, strings.Join(e.Controls, ", "), e.URL}
	switch {
	case e.Event == "refusal":
		words = []string{fmt.Sprintf("the network policy refused %s:%d (%s)", e.Host, e.Port, e.Outcome)}
	case e.Event == "approval":
		words = []string{"approval", e.Approval + ":", e.Did, "on", e.URL}
	case e.Outcome != "ok":
		words = append(words, "["+e.Outcome+"]")
	}
	lines := []string{strings.Join(words, " ")}
	for _, w := range e.Writes {
		line := stateWords[w.State] + " " + w.String()
		switch {
		case e.Outcome == string(action.AllowSite):
			line = fmt.Sprintf("allowed %s, and its site for the session (by %s)", w, w.By)
		case e.Outcome == string(action.AllowOnce):
			line = fmt.Sprintf("allowed %s once (by %s)", w, w.By)
		case w.By != "":
			line += " (answered by " + w.By + ")"
		}
		lines = append(lines, line)
	}
	if e.BackgroundRefused > 0 {
		lines = append(lines, fmt.Sprintf("refused %d write(s) that the page made by itself", e.BackgroundRefused))
	}
	for _, file := range e.Uploads {
		lines = append(lines, "uploaded "+path.Base(file))
	}
	for _, file := range e.Downloads {
		lines = append(lines, "downloaded "+path.Base(file))
	}
	for i, line := range lines { // A page's text must not pass for a line of its own.
		lines[i] = strings.Join(strings.Fields(line), " ")
	}
	return e.Time.Local().Format(time.TimeOnly) + "  " + strings.Join(lines, "\n            ")
}
