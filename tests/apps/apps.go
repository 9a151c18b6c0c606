// Package apps starts real web apps that we did not write, each with a client for its own API or files.
package apps

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// startLimit ends a start that is broken. It is long because the machine may be busy.
const startLimit = 3 * time.Minute

// Options say where an app runs.
type Options struct {
	// Installed is where the scripts installed the apps. Empty means $SANDBOX_BROWSER_TEST_APPS.
	Installed string
	// Address is the host and port to listen on. Empty means 127.0.0.1, and no port or 0 means a free one.
	Address string
}

// Server is a running app.
type Server struct {
	// URL is its address, with no closing slash.
	URL string
	// Dir holds its data and its log, until Stop.
	Dir string

	installed, host, port string
	// authorization is the header that its API wants.
	authorization string
	process       *exec.Cmd
	exited        chan struct{}
}

func newServer(name string, o Options) (*Server, error) {
	s := &Server{installed: cmp.Or(o.Installed, os.Getenv("SANDBOX_BROWSER_TEST_APPS"))}
	if s.installed == "" {
		return nil, errors.New("this needs the apps of tests/apps: run it with `make test` or `make bench`")
	}
	host, port, err := net.SplitHostPort(o.Address)
	if err != nil {
		host = o.Address
	}
	free, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, err
	}
	defer free.Close()
	s.URL = "http://" + free.Addr().String()
	s.host, s.port, _ = net.SplitHostPort(free.Addr().String())
	s.Dir, err = os.MkdirTemp("", name+"-")
	return s, err
}

func (s *Server) command(ctx context.Context, argv ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir = s.Dir
	command.Env = []string{"HOME=" + s.Dir, "LANG=C.UTF-8", "PATH=" + os.Getenv("PATH") + ":" + filepath.Join(s.installed, "conda/bin")}
	return command
}

// serve starts the app, and returns once a GET of readyPath succeeds.
func (s *Server) serve(ctx context.Context, readyPath string, argv ...string) error {
	log, err := os.Create(filepath.Join(s.Dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	process := s.command(context.WithoutCancel(ctx), argv...)
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, make(chan struct{})
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	go func() {
		_ = process.Wait() // Its log says why it ended.
		close(s.exited)
		cancel()
	}()
	if err := Eventually(ctx, func() error { return s.Call(ctx, http.MethodGet, readyPath, nil, nil) }); err != nil {
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start: %w\n%s", s.URL, err, said)
	}
	return nil
}

// Stop ends the app and removes its data.
func (s *Server) Stop() {
	if s.process != nil {
		// JupyterLab ends its kernels on this signal.
		_ = s.process.Process.Signal(syscall.SIGTERM)
		insist := time.AfterFunc(20*time.Second, func() { _ = s.process.Process.Kill() })
		<-s.exited
		insist.Stop()
	}
	os.RemoveAll(s.Dir)
}

// stopIfFailed is deferred by a start.
func (s *Server) stopIfFailed(err *error) {
	if *err != nil {
		s.Stop()
	}
}

// Call sends body to the app's API as JSON, as its user, and decodes the reply into result. Either may be nil.
func (s *Server) Call(ctx context.Context, method, path string, body, result any) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, &encoded)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	if s.authorization != "" {
		request.Header.Set("Authorization", s.authorization)
	}
	response, err := direct.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %.300s", method, path, response.Status, reply)
	case result == nil:
		return nil
	}
	return json.Unmarshal(reply, result)
}

// direct takes no proxy from the environment.
var direct = &http.Client{Transport: &http.Transport{}}

// Eventually tries until check succeeds, and returns its last error if ctx ends first.
func Eventually(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// object is a JSON object on its way to an app.
type object = map[string]any
