package main

import (
	"bufio"
	"encoding/json"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"

	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
)

// The argument is the browser to run.
func main() {
	listener, err := net.Listen("tcp", address)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go func() {
				defer conn.Close()
				if err := runBrowser(os.Args[1], conn); err != nil {
					log.Print(err)
				}
			}()
		}
	}
	log.Fatal(err)
}

// Wine's drive Z: is the root directory.
var windowsPath, separators = regexp.MustCompile(`Z:\\[^"]*`), regexp.MustCompile(`\\+`)

func withLinuxPaths(text string) string {
	return windowsPath.ReplaceAllStringFunc(text, func(path string) string { return separators.ReplaceAllString(path[len("Z:"):], "/") })
}

func runBrowser(path string, conn net.Conn) error {
	input := bufio.NewReader(conn)
	line, err := input.ReadString('\n')
	if err != nil {
		return err
	}
	var args []string
	if err := json.Unmarshal([]byte(withLinuxPaths(line)), &args); err != nil {
		return err
	}
	commands, toBrowser, err := os.Pipe()
	if err != nil {
		return err
	}
	fromBrowser, answers, err := os.Pipe()
	if err != nil {
		return err
	}
	defer fromBrowser.Close()
	browser := exec.Command(path, append([]string{"--no-sandbox", "--disable-dev-shm-usage", "--password-store=basic"}, args...)...)
	browser.ExtraFiles = []*os.File{commands, answers}
	err = browser.Start()
	commands.Close()
	answers.Close()
	if err != nil {
		return err
	}
	go func() {
		for {
			message, err := input.ReadString(0)
			if err != nil {
				break
			}
			_, _ = io.WriteString(toBrowser, withLinuxPaths(message))
		}
		toBrowser.Close() // A browser that uses the pipe ends at this.
		if !strings.Contains(line, "--remote-debugging-pipe") {
			_ = browser.Process.Signal(syscall.SIGTERM)
		}
	}()
	go io.Copy(conn, fromBrowser) //nolint:errcheck // It ends with the browser.
	err = browser.Wait()
	// Chrome for Windows makes no links in a profile, and Wine can remove none that leads nowhere.
	for _, arg := range args {
		if profile, found := strings.CutPrefix(arg, "--user-data-dir="); found {
			_, _ = chromium.ClearStaleLock(profile)
		}
	}
	return err
}
