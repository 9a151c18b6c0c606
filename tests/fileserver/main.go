// Command fileserver serves a directory for the demo, and writes its process ID and URL to a file once it listens.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	if len(os.Args) != 4 || os.Args[1] == "" {
		log.Fatal("usage: fileserver HOST DIRECTORY READY-FILE")
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Args[1], "0"))
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(os.Args[3], fmt.Appendf(nil, "%d http://%s/\n", os.Getpid(), listener.Addr()), 0o600); err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(http.Serve(listener, http.FileServer(http.Dir(os.Args[2])))) }()
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, os.Interrupt, syscall.SIGTERM)
	<-ended
}
