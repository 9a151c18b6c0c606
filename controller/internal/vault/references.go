package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/bom"
)

const (
	// sourceTimeout bounds a command or a keyring, either of which may be waiting for a person who is not there.
	sourceTimeout     = 15 * time.Second
	maxReferenceBytes = 8 << 10
)

// complete reads the values that have a reference, and checks the whole.
func (s values) complete(ctx context.Context, from values) (values, error) {
	for _, field := range []struct {
		name, reference string
		value           *string
	}{{"user name", from.Username, &s.Username}, {"password", from.Password, &s.Password}, {"TOTP secret", from.TOTP, &s.TOTP}} {
		if field.reference == "" {
			continue
		}
		if *field.value != "" {
			return values{}, action.Errorf(action.InvalidRequest, "give the %s or a reference to it, not both", field.name)
		}
		text, err := readReference(ctx, field.reference)
		// As with `pass show`, the secret is the first line.
		line, _, _ := strings.Cut(text, "\n")
		if *field.value = strings.TrimSuffix(line, "\r"); err == nil && *field.value == "" {
			err = errors.New("its first line is empty; put the value there")
		}
		if err != nil {
			return values{}, action.Errorf(action.InvalidRequest, "the reference to the %s does not work: %w", field.name, err)
		}
	}
	return s, s.check()
}

// readReference never quotes a command's arguments or output, nor text that is no reference: each may be a secret.
func readReference(ctx context.Context, reference string) (string, error) {
	switch kind, rest, _ := strings.Cut(reference, ":"); kind {
	case "env":
		if value, set := os.LookupEnv(rest); set {
			return value, nil
		}
		return "", fmt.Errorf("the service has no variable %.100q; set it where the service starts, after `sandbox-browser service stop`", rest)
	case "file":
		return readFile(rest)
	case "cmd":
		return runCommand(ctx, rest)
	}
	return "", errors.New("write it as env:NAME, file:PATH or cmd:COMMAND")
}

func readFile(path string) (string, error) {
	// Opening a pipe could take for ever.
	if info, err := os.Stat(path); !filepath.IsAbs(path) || err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%.200q is not the whole path of a regular file; give one", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("%w; mount or create the file, and let the service's user read it", err)
	}
	defer file.Close()
	text, err := io.ReadAll(bom.Decode(io.LimitReader(file, maxReferenceBytes)))
	return string(text), err
}

func runCommand(ctx context.Context, line string) (string, error) {
	argv, err := splitCommand(line)
	if err != nil || len(argv) == 0 {
		return "", errors.New("its command is empty, or has a quote that is not closed")
	}
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	var output headWriter
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// A child of the command, such as an agent that it starts, may keep its output open.
	cmd.Stdout, cmd.WaitDelay = &output, 200*time.Millisecond
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return "", fmt.Errorf("%.100q did not end in time, and was stopped; it gets no terminal, so unlock or sign in to it first", argv[0])
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", fmt.Errorf("%.100q failed (%w); run it yourself as the service's user to see why. It is run with no shell", argv[0], err)
	}
	text, err := io.ReadAll(bom.Decode(&output.kept))
	return string(text), err
}

// headWriter keeps the start of what is written.
type headWriter struct{ kept bytes.Buffer }

func (w *headWriter) Write(data []byte) (int, error) {
	w.kept.Write(data[:min(len(data), maxReferenceBytes-w.kept.Len())])
	return len(data), nil
}
