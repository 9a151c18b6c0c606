package client

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/rundir"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

const (
	helloTimeout  = 15 * time.Second
	maxHelloBytes = 1 << 20
)

// BackgroundFlag is the flag of serve with which a command starts the service.
const BackgroundFlag = "background"

// Local returns a client of this machine's service, and starts the service if it is not running. The client is the
// operator unless it is given a token. It checks the settings for changes before each call, and passes warnings to warn.
func Local(options config.Options, token string, warn func(string)) *Client {
	return &Client{connect: (&localService{options: options, token: token, warn: warn}).connect}
}

// localService keeps the settings and one connection between calls, for a client that lives long.
type localService struct {
	options config.Options
	token   string
	warn    func(string)

	settings atomic.Pointer[rundir.HashedSettings]
	idle     atomic.Pointer[connection]
}

func (s *localService) connect(ctx context.Context) (*connection, error) {
	settings := s.settings.Load()
	if settings == nil || settings.Changed() {
		loaded, err := config.Load(s.options)
		if err != nil {
			return nil, err
		}
		settings = rundir.HashSettings(loaded)
		s.settings.Store(settings)
	}
	conn, hello, err := s.handshakeOrStart(ctx, settings.Settings)
	if err != nil {
		return nil, err
	}
	if err := checkCompatible(hello, settings, s.warn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	conn.credential, conn.putIdle = cmp.Or(s.token, conn.credential), s.putIdle
	return conn, nil
}

// handshakeOrStart runs before every call, so that no action is sent to a service that has exited, hung or changed.
func (s *localService) handshakeOrStart(ctx context.Context, settings *config.Settings) (conn *connection, hello rundir.Hello, err error) {
	dir := rundir.Dir(settings.DataDir())
	if conn = s.idle.Swap(nil); conn != nil {
		if hello, err = conn.hello(ctx); err == nil {
			return conn, hello, nil
		}
		_ = conn.Close()
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		if conn, hello, err = dialAndVerify(ctx, dir); err == nil {
			return conn, hello, nil
		}
	}
	// Record the settings files now, so that the new service notices one that disappears before it reads it. The service
	// reports any error.
	_ = settings.Remember()
	return startService(ctx, dir, s.options, err)
}

func (s *localService) putIdle(conn *connection) {
	if other := s.idle.Swap(conn); other != nil {
		_ = other.Close()
	}
}

// dialAndVerify connects to the recorded address and checks that the recorded service answers. The credential is then sent
// over the same connection, so no other process can take the port in between.
func dialAndVerify(ctx context.Context, dir rundir.Dir) (*connection, rundir.Hello, error) {
	recorded, err := dir.ReadRecord()
	if err != nil {
		return nil, rundir.Hello{}, err
	}
	base := &url.URL{Scheme: "http", Host: recorded.Address}
	if recorded.TLS {
		base.Scheme = "https"
	}
	conn, err := dial(ctx, base, recorded.Key, &tls.Config{InsecureSkipVerify: true}) // The service's proof vouches for it.
	if err != nil {
		return nil, rundir.Hello{}, err
	}
	conn.recorded = recorded
	hello, err := conn.hello(ctx)
	if err != nil {
		_ = conn.Close()
		return nil, rundir.Hello{}, err
	}
	return conn, hello, nil
}

func (conn *connection) hello(ctx context.Context) (hello rundir.Hello, err error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	nonce := rand.Text()
	request, err := conn.request(ctx, http.MethodGet, rundir.HelloPath, url.Values{"nonce": {nonce}, "proof": {conn.recorded.ClientProof(nonce)}}, nil)
	if err != nil {
		return hello, err
	}
	response, err := conn.RoundTrip(request)
	if err != nil {
		return hello, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxHelloBytes))
	if err != nil {
		return hello, err
	}
	proof, err := conn.recorded.ServiceProof(nonce, response.TLS)
	if err != nil {
		return hello, err
	}
	if json.Unmarshal(body, &hello) != nil || !hmac.Equal([]byte(hello.Proof), []byte(proof)) {
		return hello, fmt.Errorf("what answers at %s is not the service", conn.recorded.Address)
	}
	return hello, nil
}

// startService starts the service and connects to it, or to one that another command has started meanwhile.
func startService(ctx context.Context, dir rundir.Dir, options config.Options, dialErr error) (*connection, rundir.Hello, error) {
	ctx, cancel := context.WithTimeout(ctx, rundir.StartTimeout)
	defer cancel()
	unlock, err := dir.Lock(ctx, rundir.StartLock)
	if err != nil {
		return nil, rundir.Hello{}, action.Errorf(action.Unavailable, "cannot start the service: waiting for %s: %w", dir.Path(rundir.StartLock), err)
	}
	defer unlock()
	running, err := dir.ServiceRunning()
	if err != nil {
		return nil, rundir.Hello{}, err
	}
	if running {
		if errors.Is(dialErr, context.DeadlineExceeded) {
			return nil, rundir.Hello{}, unresponsiveError(dir)
		}
		if conn, hello, err := dialAndVerify(ctx, dir); err == nil {
			return conn, hello, nil
		}
		if err := awaitExit(ctx, dir); err != nil { // One that no longer listens is draining.
			return nil, rundir.Hello{}, err
		}
	}
	if err := spawn(ctx, dir, options); err != nil {
		return nil, rundir.Hello{}, action.Errorf(action.Unavailable, "the service did not start: %w", err)
	}
	return dialAndVerify(ctx, dir)
}

func awaitExit(ctx context.Context, dir rundir.Dir) error {
	unlock, err := dir.Lock(ctx, rundir.RunLock)
	if errors.Is(err, context.DeadlineExceeded) {
		return unresponsiveError(dir)
	} else if err != nil {
		return err
	}
	unlock()
	return nil
}

func unresponsiveError(dir rundir.Dir) error {
	process := "the process that holds " + dir.Path(rundir.RunLock)
	if recorded, err := dir.ReadRecord(); err == nil {
		process = fmt.Sprintf("process %d", recorded.PID)
	}
	return action.Errorf(action.Unavailable, "the service runs but does not answer; end %s, and the next command starts another. Its log is %s", process, dir.Path(rundir.LogFile))
}

func spawn(ctx context.Context, dir rundir.Dir, options config.Options) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	crashes, err := openCrashFile(dir)
	if err != nil {
		return err
	}
	defer crashes.Close()
	reports, output, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reports.Close()
	child, err := startDetached(string(dir), func() *exec.Cmd {
		child := exec.Command(executable, "--config="+wholePath(options.Path), "serve", "--"+BackgroundFlag)
		child.Stdout, child.Stderr = output, crashes
		return child
	})
	output.Close()
	if err != nil {
		return err
	}
	defer func() { go func() { _ = child.Wait() }() }() // A long-lived client must reap it.
	defer context.AfterFunc(ctx, func() { _ = reports.Close() })()
	var report rundir.StartReport
	if err := json.NewDecoder(reports).Decode(&report); err != nil {
		return fmt.Errorf("it did not report its start (%w); see `sandbox-browser service logs`", cmp.Or(ctx.Err(), err))
	}
	if report.Error != "" {
		return errors.New(report.Error)
	}
	return nil
}

// wholePath makes a path mean the same in any directory.
func wholePath(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" && !strings.HasPrefix(path, "~") {
		return whole
	}
	return path
}

// Stop drains and ends the service that keeps its files in dataDir, whatever its settings. It reports whether one ran.
func Stop(ctx context.Context, dataDir string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, rundir.StartTimeout)
	defer cancel()
	dir := rundir.Dir(dataDir)
	unlock, err := dir.Lock(ctx, rundir.StartLock)
	if err != nil {
		return false, err
	}
	defer unlock()
	if running, err := dir.ServiceRunning(); !running || err != nil {
		return false, err
	}
	conn, _, err := dialAndVerify(ctx, dir)
	if errors.Is(err, context.DeadlineExceeded) {
		return false, unresponsiveError(dir)
	}
	if err == nil { // Otherwise it is already stopping.
		if reply, err := conn.send(ctx, http.MethodPost, "/service/stop", nil, nil); err == nil {
			_ = reply.Close()
		}
	}
	return true, awaitExit(ctx, dir)
}
