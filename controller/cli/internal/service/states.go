package service

import (
	"net/http"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/httpapi"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

// handleStateFiles lets the operator import and export a saved state as Playwright's file.
func handleStateFiles(api *httpapi.Handler, c *controller.Controller) {
	api.Handle("/states/{name}/file", func(w http.ResponseWriter, r *http.Request, caller action.Caller) {
		switch name := r.PathValue("name"); {
		case !caller.Operator:
			wire.Fail(w, action.Errorf(action.Forbidden, "only the operator may import or export a state; that takes the service's secret, not a token"))
		case r.Method == http.MethodPut:
			result, err := c.ImportState(r.Context(), name, r.URL.Query()["allow"], r.Body)
			wire.Reply(w, result, err)
		case r.Method == http.MethodGet:
			file, err := c.ExportState(name)
			if err != nil {
				wire.Fail(w, err)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(append(file, '\n'))
		default:
			wire.Fail(w, action.Errorf(action.NotFound, "a state's file takes GET and PUT"))
		}
	})
}
