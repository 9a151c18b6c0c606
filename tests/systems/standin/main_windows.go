package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/windows"
)

func main() {
	// Chrome does this, after it has started an unelevated copy of itself.
	if windows.GetCurrentProcessToken().IsElevated() && !slices.Contains(os.Args, "--do-not-de-elevate") {
		return
	}
	var args []string
	var commands, answers uintptr
	for _, arg := range os.Args[1:] {
		if _, err := fmt.Sscanf(arg, "--remote-debugging-io-pipes=%d,%d", &commands, &answers); err == nil {
			continue
		}
		if strings.HasPrefix(arg, "--proxy-server=") {
			proxy := arg[strings.LastIndex(arg, "/")+1:]
			arg = strings.ReplaceAll(arg, proxy, forward(proxy))
		}
		args = append(args, arg)
	}
	browser, err := net.Dial("tcp", address)
	if err == nil {
		err = json.NewEncoder(browser).Encode(args)
	}
	if err != nil {
		log.Fatal(err)
	}
	output := io.Discard
	if commands != 0 {
		output = os.NewFile(answers, "answers")
		go func() {
			_, _ = io.Copy(browser, os.NewFile(commands, "commands"))
			_ = browser.(*net.TCPConn).CloseWrite()
		}()
	}
	_, _ = io.Copy(output, browser)
}

// forward makes the browser's connections to the proxy this process's, because the proxy serves only its own Windows account.
func forward(proxy string) (listening string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for {
			from, err := listener.Accept()
			if err != nil {
				log.Fatal(err)
			}
			to, err := net.Dial("tcp", proxy)
			if err != nil {
				from.Close()
				continue
			}
			for _, ends := range [][2]net.Conn{{from, to}, {to, from}} {
				go func() {
					_, _ = io.Copy(ends[0], ends[1])
					ends[0].Close()
				}()
			}
		}
	}()
	return listener.Addr().String()
}
