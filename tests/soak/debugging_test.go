//go:build soak && linux

package soak

import (
	"errors"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// readOrder orders, and then looks up what the page sent.
func (c *caller) readOrder(v *visit) error {
	if err := c.order(v); err != nil {
		return err
	}
	exchange, err := c.lastExchange(v, "/order?")
	if sent := exchange.Request; err == nil && sent.Missing == "" && !strings.HasPrefix(sent.Body, "For "+v.task) {
		c.world.verdict.fail(delivered, "the order of %s was logged with the body %q", v.task, sent.Body)
	}
	return err
}

// mockStock loads a page that the shop does not have, and reads the answer back from the log.
func (c *caller) mockStock(v *visit) error {
	body := "Out of stock for " + v.task
	if err := c.act(v.tab, action.Mock{URL: "/stock", Body: body}); err != nil {
		return err
	}
	if err := c.act(v.tab, action.Navigate{URL: siteURL + "/stock"}); err != nil {
		return err
	}
	exchange, err := c.lastExchange(v, "/stock")
	if got := exchange.Response; err == nil && exchange.Mocked && exchange.FailureText == "" && got.Missing == "" && got.Body != body {
		c.world.verdict.fail(delivered, "the mock of %s was logged with the body %q", v.task, got.Body)
	}
	return err
}

func (c *caller) lastExchange(v *visit, filter string) (action.Exchange, error) {
	log, err := do[*action.RequestsReply](c.client, v.tab, action.Requests{Filter: filter})
	if err != nil {
		return action.Exchange{}, err
	}
	if len(log.Requests) == 0 {
		return action.Exchange{}, errors.New("the request is not in the log, which ends with the connection")
	}
	reply, err := do[*action.ExchangeReply](c.client, v.tab, action.ReadRequest{ID: log.Requests[len(log.Requests)-1].ID})
	if err != nil {
		return action.Exchange{}, err
	}
	return reply.Exchange, nil
}
