package openclaw

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// reloadPatience is how long a gateway gets to take up its new settings.
const reloadPatience = 2 * time.Minute

// verify checks that the browser tool is ours, and returns what it found.
func (s *setup) verify(ctx context.Context, root tree, agent string) (string, error) {
	const again = " Then run this again, to check it there."
	switch {
	case !s.gatewayRuns(ctx):
		return "OpenClaw loads the plugin. Its gateway is not running: start it." + again, s.verifyLoads(ctx)
	case agent == "":
		return "OpenClaw loads the plugin, but its settings give no agent the tool.", s.verifyLoads(ctx)
	}
	for limit := time.Now().Add(reloadPatience); ; {
		err := s.verifyServes(ctx, agent)
		switch {
		case err == nil:
			return "The gateway's browser tool is sandbox-browser.", nil
		case at(root, "gateway", "reload", "mode") == "off":
			return "OpenClaw loads the plugin. gateway.reload.mode is off, so restart the gateway." + again, s.verifyLoads(ctx)
		case time.Now().After(limit):
			return "", err
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

func (s *setup) gatewayRuns(ctx context.Context) bool {
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", s.gatewayPort))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func (s *setup) verifyLoads(ctx context.Context) error {
	var report struct {
		Plugin struct{ Status, Error string }
	}
	if err := s.openclaw.query(ctx, &report, "plugins", "inspect", pluginID, "--runtime"); err != nil {
		return err
	}
	if report.Plugin.Status != "loaded" {
		return fmt.Errorf("OpenClaw does not load the plugin: %s", cmp.Or(report.Plugin.Error, report.Plugin.Status))
	}
	return nil
}

// verifyServes has the gateway call the tool as an agent would, through its policies and down to the service.
func (s *setup) verifyServes(ctx context.Context, agent string) error {
	var reply struct {
		Error  struct{ Message string }
		Output struct {
			Content []content
			Details struct {
				Plugin   string
				ServedBy string
			}
		}
	}
	params, _ := json.Marshal(tree{"name": toolName, "agentId": agent, "args": tree{"action": "status"}}) // It is plain data.
	if err := s.openclaw.query(ctx, &reply, "gateway", "call", "tools.invoke", "--params", string(params), "--timeout", "120000"); err != nil {
		return err
	}
	switch output := reply.Output; {
	case output.Details.ServedBy == s.build.command():
		return nil
	case reply.Error.Message != "":
		return fmt.Errorf("the gateway cannot call its browser tool: %s", reply.Error.Message)
	case output.Details.Plugin == pluginID && output.Details.ServedBy == "" && len(output.Content) > 0:
		return fmt.Errorf("the plugin cannot reach the service: %s", strings.TrimSpace(output.Content[0].Text))
	}
	return errors.New("the gateway's browser tool is not this release's; another plugin may have taken the name, which the gateway's log would say")
}
