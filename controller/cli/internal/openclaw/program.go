package openclaw

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

const (
	// commandTimeout is far above what one of OpenClaw's commands takes on a slow machine.
	commandTimeout = 10 * time.Minute
	maxShownOutput = 2000
)

// program runs OpenClaw's own commands, which make every change to its files.
type program struct {
	path     string
	settings config.Options
}

func findProgram(settings config.Options) (program, error) {
	path, err := exec.LookPath("openclaw")
	if err != nil {
		return program{}, fmt.Errorf("OpenClaw's command is not on PATH (%w); install OpenClaw, or run this where its gateway runs", err)
	}
	return program{path, settings}, nil
}

// read returns the file's path, and its settings.
func read(settings config.Options) (string, tree, error) {
	file, err := config.ReadOpenClawFile(settings)
	return file.Path, withAgentEntries(file.Tree), err
}

func (p program) run(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, p.path, args...)
	command.Stdin, command.Stdout, command.Stderr, command.WaitDelay = bytes.NewReader(input), &stdout, &stderr, time.Second
	// OpenClaw starts itself again as a child, which a kill would leave to write while we undo. Windows has only the kill.
	command.Cancel = func() error {
		if command.Process.Signal(os.Interrupt) != nil {
			return command.Process.Kill()
		}
		return nil
	}
	if p.settings.Path != "" {
		path, _, err := read(p.settings)
		if err != nil {
			return nil, err
		}
		command.Env = append(os.Environ(), "OPENCLAW_CONFIG_PATH="+path)
	}
	if err := command.Run(); err != nil {
		said := strings.TrimSpace(stdout.String() + stderr.String())
		return nil, fmt.Errorf("`openclaw %s` failed (%w):\n%s", strings.Join(args[:2], " "), err, said[max(0, len(said)-maxShownOutput):])
	}
	return stdout.Bytes(), nil
}

// edit makes all of its changes in one write, or none.
func (p program) edit(ctx context.Context, edited func(tree) tree) error {
	_, root, err := read(p.settings)
	if err != nil {
		return err
	}
	patch := patchBetween(root, edited(root))
	if len(patch) == 0 {
		return nil
	}
	input, err := json.Marshal(patch)
	if err == nil {
		_, err = p.run(ctx, input, "config", "patch", "--stdin")
	}
	return err
}

// installPlugin leaves a new plugin off, because its entry has no command yet.
func (p program) installPlugin(ctx context.Context, dir string) error {
	_, err := p.run(ctx, nil, "plugins", "install", dir, "--force", "--accept-capabilities")
	return err
}

// query decodes what a command prints as JSON.
func (p program) query(ctx context.Context, into any, args ...string) error {
	out, err := p.run(ctx, nil, append(args, "--json")...)
	if err != nil {
		return err
	}
	return json.NewDecoder(bytes.NewReader(out[max(0, bytes.IndexByte(out, '{')):])).Decode(into)
}
