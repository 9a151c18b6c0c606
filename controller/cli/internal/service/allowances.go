package service

import (
	"context"
	"net/http"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/httpapi"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

// handleHeldAllowances opens ports to one client for as long as its request stays open, so that they close however it
// ends. serving ends before the drain, which these requests would otherwise hold up.
func handleHeldAllowances(serving context.Context, api *httpapi.Handler, c *controller.Controller) {
	api.Handle("POST /allow/held", func(w http.ResponseWriter, r *http.Request, caller action.Caller) {
		if !caller.Operator {
			wire.Fail(w, action.Errorf(action.Forbidden, "only the operator may allow a port; --allow takes the service's secret, not a token"))
			return
		}
		release, err := c.AllowForClient(caller, r.URL.Query()["address"])
		if err != nil {
			wire.Fail(w, err)
			return
		}
		defer release()
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-r.Context().Done():
		case <-serving.Done():
		}
	})
}
