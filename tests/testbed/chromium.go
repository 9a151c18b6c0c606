package testbed

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Chromium is a plain headless browser that a test started, with nothing of ours in front of it.
type Chromium struct {
	// URL is its discovery address, such as http://127.0.0.1:41234.
	URL string
	// SocketURL is its ws:// address.
	SocketURL string
	// UserDataDir is its profile, which holds DevToolsActivePort.
	UserDataDir string

	cmd    *exec.Cmd
	exited chan struct{}
	stop   sync.Once
}

// StartChromium starts a browser that ends with the test. A flag in args wins over a default. An argument NAME=VALUE is
// for its environment, and with a DISPLAY it has a window.
func StartChromium(t testing.TB, args ...string) *Chromium {
	t.Helper()
	RequireIntegrationTag(t)
	c, err := LaunchChromium(args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	return c
}

// LaunchChromium is StartChromium for a browser that several tests share. The caller stops it.
func LaunchChromium(args ...string) (*Chromium, error) {
	path, err := ChromiumPath()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "chromium-")
	if err != nil {
		return nil, err
	}
	flags := []string{
		"--remote-debugging-port=0", "--user-data-dir=" + dir, "--window-size=1280,800",
		"--no-first-run", "--no-default-browser-check", "--password-store=basic",
		"--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking", "--disable-component-update",
		"--disable-extensions", "--disable-sync", "--disable-breakpad", "--disable-field-trial-config",
		"--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI," +
			"WebUIReloadButton,PreloadTopChromeWebUI,Translate,MediaRouter,OptimizationHints",
	}
	if !strings.Contains(strings.Join(args, " "), "--proxy-server") {
		flags = append(flags, "--no-proxy-server")
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	env := append(os.Environ(), "HOME="+dir, "XDG_CONFIG_HOME="+dir, "XDG_CACHE_HOME="+dir)
	headless := true
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			flags = append(flags, arg)
		} else {
			env, headless = append(env, arg), headless && !strings.HasPrefix(arg, "DISPLAY=")
		}
	}
	if headless {
		flags = append([]string{"--headless=new"}, flags...)
	}
	c := &Chromium{UserDataDir: dir, exited: make(chan struct{})}
	c.cmd = exec.Command(path, append(flags, "about:blank")...)
	c.cmd.Env = env
	err = c.start()
	if given := strings.Join(args, " "); err == nil && !strings.Contains(given, "--remote-debugging-port") && !strings.Contains(given, "--user-data-dir") {
		err = c.awaitPortFile()
	}
	if err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting %s: %w", path, err)
	}
	return c, nil
}

// ChromiumPath finds the browser that tests use, preferring Debian's binary to its wrapper script.
func ChromiumPath() (string, error) {
	for _, name := range []string{"/usr/lib/chromium/chromium", "chromium", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("this test needs Chromium: run `make test`, which installs it")
}

func (c *Chromium) start() error {
	stderr, sink := io.Pipe()
	c.cmd.Stderr = sink
	c.cmd.WaitDelay = 10 * time.Second
	if err := c.cmd.Start(); err != nil {
		close(c.exited)
		return err
	}
	// Wait also waits for the browser's children, which hold its stderr.
	go func() {
		_ = c.cmd.Wait()
		sink.Close()
		close(c.exited)
	}()
	defer func() { go io.Copy(io.Discard, stderr) }() //nolint:errcheck // Only keeps the pipe from filling.
	giveUp := time.AfterFunc(2*time.Minute, func() { sink.Close() })
	defer giveUp.Stop()

	var said strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		address, listening := strings.CutPrefix(lines.Text(), "DevTools listening on ")
		if !listening {
			fmt.Fprintln(&said, lines.Text())
			continue
		}
		u, err := url.Parse(address)
		if err != nil {
			return err
		}
		c.SocketURL, c.URL = address, "http://"+u.Host
		return nil
	}
	return fmt.Errorf("it did not open its debugging port:\n%s", &said)
}

// awaitPortFile polls, because the browser announces its port before it writes the file.
func (c *Chromium) awaitPortFile() error {
	for limit := time.Now().Add(time.Minute); time.Now().Before(limit); time.Sleep(10 * time.Millisecond) {
		if text, _ := os.ReadFile(filepath.Join(c.UserDataDir, "DevToolsActivePort")); strings.Contains(string(text), "/devtools/") {
			return nil
		}
	}
	return errors.New("it wrote no DevToolsActivePort")
}

// PID is the browser's process.
func (c *Chromium) PID() int { return c.cmd.Process.Pid }

// Stop kills the browser and removes its profile. It may be called more than once.
func (c *Chromium) Stop() {
	c.stop.Do(func() {
		if c.cmd.Process != nil {
			_ = c.cmd.Process.Kill()
		}
		<-c.exited
		os.RemoveAll(c.UserDataDir)
	})
}
