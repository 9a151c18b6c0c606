// Command example is the smallest gateway. It runs each line of its input as a model's call to the browser tool, in a
// sandbox, and prints what the model would be told.
//
//	echo '{"action":"navigate","targetUrl":"https://example.com"}' | go run ./controller/example
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/docker"
)

func main() {
	settings, err := config.Load(config.Options{})
	if err != nil {
		log.Fatal(err)
	}
	browser, err := controller.New(controller.Options{Settings: settings, Engines: []engine.Engine{docker.New(docker.Options{})}})
	if err != nil {
		log.Fatal(err)
	}
	defer browser.Close()

	ctx, caller := context.Background(), action.Caller{Session: "example", Sandboxed: true}
	for calls := bufio.NewScanner(os.Stdin); calls.Scan(); {
		fmt.Println(callTool(ctx, browser, caller, calls.Bytes()))
	}
	// A sandbox outlives its controller unless it is stopped.
	if _, err := browser.Do(ctx, caller, action.Request{Params: action.Stop{}}); err != nil {
		log.Print(err)
	}
}

// callTool answers one call to the tool that action.Definition describes.
func callTool(ctx context.Context, browser *controller.Controller, caller action.Caller, arguments []byte) string {
	request, err := action.DecodeToolCall(arguments)
	if err != nil {
		return action.AsError(err).Text()
	}
	result, err := browser.Do(ctx, caller, request)
	if err != nil {
		return action.AsError(err).Text()
	}
	return result.Text()
}
