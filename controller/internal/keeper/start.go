package keeper

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	// readyPrefix starts the line by which a keeper says that the browser answers on the port.
	readyPrefix    = processName + " serves "
	maxReportBytes = 64 << 10
)

// ErrFailed means that the keeper could not serve, whatever became of the browser.
var ErrFailed = errors.New("the keeper of its debugging port failed")

// Process is a keeper that this process started.
type Process struct {
	PID int
	// Outcome is sent one value: once the browser answers on the port, or once the keeper has ended without that.
	Outcome <-chan Outcome

	process *os.Process
	exited  chan struct{}
}

// Outcome has the path of the browser's WebSocket, which no other launch has, or else the keeper's own failure. With
// neither, the browser closed its pipe unanswered.
type Outcome struct {
	SocketPath string
	Err        error
}

// Start starts a keeper on a port of 127.0.0.1, and then the browser, whose arguments must ask for a debugging pipe.
// Both get the browser's SysProcAttr, and either ends when the other does. The keeper holds reservation open.
func Start(browser *exec.Cmd, port int, profile Profile, reservation *os.File) (*Process, error) {
	var commands, answers struct{ read, write *os.File }
	defer func() {
		for _, end := range []*os.File{commands.read, commands.write, answers.read, answers.write} {
			end.Close()
		}
	}()
	var err error
	if commands.read, commands.write, err = os.Pipe(); err != nil {
		return nil, err
	}
	if answers.read, answers.write, err = os.Pipe(); err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Args: []string{processName, strconv.Itoa(port), profile.UserDataDir, profile.TransferDir}, SysProcAttr: new(*browser.SysProcAttr)}
	told, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	defer told.Close()
	p, err := start(cmd, answers.read, commands.write, reservation)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrFailed, err)
	}
	if err = givePipe(browser, commands.read, answers.write); err == nil {
		err = browser.Start()
	}
	if err != nil {
		p.Kill()
		return nil, err
	}
	fmt.Fprintln(told, browser.Process.Pid) // If the keeper has ended, its Outcome says why.
	return p, nil
}

func start(cmd *exec.Cmd, files ...*os.File) (*Process, error) {
	if mode := buildMode(); mode != "exe" && mode != "pie" {
		return nil, fmt.Errorf("it is this program run again, which a build with -buildmode=%s cannot be; use the service's HTTP API, or a sandbox", mode)
	}
	var err error
	if cmd.Path, err = thisProgram(); err != nil {
		return nil, err
	}
	numbers, err := passFiles(cmd, files...)
	if err != nil {
		return nil, err
	}
	cmd.Args = append(cmd.Args, numbers...)
	report, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	outcome := make(chan Outcome, 1)
	p := &Process{PID: cmd.Process.Pid, Outcome: outcome, process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer contain.Panic()
		defer close(p.exited)
		socketPath, lastLine := readReport(report)
		report.Close()
		if socketPath != "" {
			outcome <- Outcome{SocketPath: socketPath}
		}
		switch err := cmd.Wait(); {
		case socketPath != "":
		case err != nil:
			outcome <- Outcome{Err: fmt.Errorf("%w: %.400s", ErrFailed, cmp.Or(lastLine, err.Error()))}
		default:
			outcome <- Outcome{}
		}
	}()
	return p, nil
}

func buildMode() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-buildmode" {
				return setting.Value
			}
		}
	}
	return "exe"
}

// readReport reads past whatever the init functions of an embedder's other packages print.
func readReport(report io.Reader) (socketPath, lastLine string) {
	for lines := bufio.NewScanner(io.LimitReader(report, maxReportBytes)); lines.Scan(); {
		lastLine = lines.Text()
		if _, path, ready := strings.Cut(lastLine, readyPrefix); ready {
			return path, ""
		}
	}
	return "", lastLine
}

// Kill ends the keeper, and returns once its port is free.
func (p *Process) Kill() {
	_ = p.process.Kill() // it may have ended
	<-p.exited
}
