package controller

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/sandbox"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// The allowances in force are part of the settings' snapshot, so that they reach each browser as an edit would.

const (
	allowancesVersion = 1
	// maxAllowances bounds the stored ones, and apart from them those that clients hold.
	maxAllowances = 256
	// maxPlaces bounds the shared browsers in which one allowance is open. The oldest gives way.
	maxPlaces = 64
)

// allowanceFile is allowed.json. It is apart from the settings, whose files we never write.
type allowanceFile struct {
	Version int                `json:"version"`
	Allowed []target.Allowance `json:"allowed"`
}

func (c *Controller) allowancesPath() string {
	return filepath.Join(c.settings.Load().DataDir(), "allowed.json")
}

func isHeld(a target.Allowance) bool { return a.Client != "" }

func isSame(a, b target.Allowance) bool {
	return a.Agent == b.Agent && a.Client == b.Client && a.Address.Covers(b.Address) && b.Address.Covers(a.Address)
}

// changeAllowances puts in force what change makes of a copy of the list. The channel is closed once the browsers have it.
func (c *Controller) changeAllowances(change func([]target.Allowance) ([]target.Allowance, error)) (applied <-chan struct{}, err error) {
	c.reconfiguring.Lock()
	defer c.reconfiguring.Unlock()
	changed, err := change(slices.Clone(c.settings.Snapshot().Allowances))
	if err != nil {
		return nil, err
	}
	c.settings.PublishAllowances(changed)
	c.host.Apply()
	return c.sandboxes.Apply(), nil
}

// withStored replaces the stored allowances of a list with those of the file, or with none if that cannot be read.
func (c *Controller) withStored(current []target.Allowance) ([]target.Allowance, error) {
	var file allowanceFile
	err := stored.ReadJSON(c.allowancesPath(), allowancesVersion, &file)
	if err == nil && slices.ContainsFunc(file.Allowed, func(a target.Allowance) bool { return a.Address.Port() == 0 }) {
		err = fmt.Errorf("%s has an entry with no address; remove that entry", c.allowancesPath())
	}
	if err != nil {
		file.Allowed = nil
	}
	for i, a := range file.Allowed {
		if known := slices.IndexFunc(current, func(b target.Allowance) bool { return isSame(a, b) }); known >= 0 {
			file.Allowed[i].UsedIn = current[known].UsedIn
		}
	}
	return append(file.Allowed, slices.DeleteFunc(current, func(a target.Allowance) bool { return !isHeld(a) })...), err
}

// readStored is withStored for when no caller could be told of a failure.
func (c *Controller) readStored(current []target.Allowance) []target.Allowance {
	all, err := c.withStored(current)
	if err != nil {
		c.options.Log.Error("the ports that were allowed stay closed", "error", err)
	}
	return all
}

// statAllowances returns nil if there is no file. Reading it reports any other failure.
func (c *Controller) statAllowances() fs.FileInfo {
	file, _ := os.Stat(c.allowancesPath())
	return file
}

// loadAllowances comes before any browser is adopted.
func (c *Controller) loadAllowances() {
	c.allowancesRead.Store(new(c.statAllowances()))
	c.settings.PublishAllowances(c.readStored(nil))
}

// followAllowances reads the file again if it has changed. That of a node is written by another process, the service.
func (c *Controller) followAllowances() {
	was, now := *c.allowancesRead.Load(), c.statAllowances()
	if was == nil && now == nil || os.SameFile(was, now) && now.ModTime().Equal(was.ModTime()) && now.Size() == was.Size() {
		return
	}
	_, _ = c.changeAllowances(func(all []target.Allowance) ([]target.Allowance, error) { return c.readStored(all), nil }) // It never fails.
	c.allowancesRead.Store(&now)
}

// withNamedAgent keeps an allowance to the agent that the call names, before routing has made that the default one.
func withNamedAgent(request action.Request, caller action.Caller) action.Request {
	if allow, ok := request.Params.(action.Allow); ok && allow.Agent == "" {
		allow.Agent = caller.Agent
		request.Params = allow
	}
	return request
}

// parseAllowances gives each address the holder's other fields.
func parseAllowances(addresses []string, holder target.Allowance) (parsed []target.Allowance, err error) {
	for _, text := range addresses {
		if holder.Address, err = netpolicy.ParseAddress(text); err != nil {
			return nil, action.Errorf(action.InvalidRequest, "nothing was changed: %w", err)
		}
		parsed = append(parsed, holder)
	}
	return parsed, nil
}

// addAllowances refuses one that would have no effect. All of wanted are held, or none is.
func (c *Controller) addAllowances(all, wanted []target.Allowance) ([]target.Allowance, error) {
	for _, a := range wanted {
		if c.ports.Protects(a.Address) {
			return nil, action.Errorf(action.Forbidden, "%s is a port of the browser's own control, which nothing opens to pages; serve on another", a.Address)
		}
		if refusal := c.settings.Snapshot().PolicyIn(target.Place{}).WithPorts([]netpolicy.Address{a.Address}).CheckAddress(a.Address); refusal != nil {
			return nil, action.Errorf(action.Forbidden, "%s", refusal.Message())
		}
		if !slices.ContainsFunc(all, func(b target.Allowance) bool { return isSame(a, b) }) {
			all = append(all, a)
		}
		if len(slices.DeleteFunc(slices.Clone(all), func(b target.Allowance) bool { return isHeld(a) != isHeld(b) })) > maxAllowances {
			return nil, action.Errorf(action.Exhausted, "%d ports are allowed already, which is the limit; `sandbox-browser allow` lists them, and --remove takes one back", maxAllowances)
		}
	}
	return all, nil
}

// removeAllowances takes an address back from the agent that is named, or else from all that have it stored.
func removeAllowances(all, unwanted []target.Allowance) (kept, removed []target.Allowance, err error) {
	for _, u := range unwanted {
		matches := func(a target.Allowance) bool {
			return !isHeld(a) && u.Address.Covers(a.Address) && (u.Agent == "" || u.Agent == a.Agent)
		}
		for _, a := range all {
			if matches(a) {
				removed = append(removed, a)
			}
		}
		if all = slices.DeleteFunc(all, matches); !slices.ContainsFunc(removed, matches) {
			return nil, nil, action.Errorf(action.NotFound, "%s has not been allowed in that way, so nothing was changed; `sandbox-browser allow` lists the ports and whom each is for", u.Address)
		}
	}
	return all, removed, nil
}

func (c *Controller) serveAllow(call *Call, params action.Allow) (action.Reply, error) {
	given, err := parseAllowances(params.Addresses, target.Allowance{Agent: strings.ToLower(params.Agent)})
	switch {
	case call.Request.ForModel:
		return nil, action.Errorf(action.Forbidden, "allow is for the operator, and never for a model")
	case call.Request.Target == action.Node || call.Request.Node != "":
		return nil, action.Errorf(action.Forbidden, "allow never crosses a node link; run it on the node itself, or leave out the node for this machine")
	case err != nil:
		return nil, err
	case len(given) == 0 && params.Remove:
		return nil, action.Errorf(action.InvalidRequest, "say which address to take back, as in: sandbox-browser allow --remove localhost:5173")
	case len(given) == 0:
		all, err := c.withStored(slices.Clone(c.settings.Snapshot().Allowances))
		return &action.AllowReply{Allowed: describeAllowances(all)}, err
	}
	var removed []target.Allowance
	applied, err := c.changeAllowances(func(all []target.Allowance) (_ []target.Allowance, err error) {
		if all, err = c.withStored(all); err != nil {
			return nil, err
		}
		if params.Remove {
			all, removed, err = removeAllowances(all, given)
		} else {
			all, err = c.addAllowances(all, given)
		}
		if err != nil {
			return nil, err
		}
		return all, stored.WriteJSON(c.allowancesPath(), allowanceFile{allowancesVersion, slices.DeleteFunc(slices.Clone(all), isHeld)})
	})
	if err != nil {
		return nil, err
	}
	<-applied
	now := c.settings.Snapshot()
	reply := &action.AllowReply{Allowed: describeAllowances(now.Allowances)}
	if !params.Remove {
		reply.Added = describeAllowances(given)
		return reply, nil
	}
	for _, a := range removed {
		if now.PolicyWith(func(b target.Allowance) bool { return a.Agent == "" || b.Agent == "" || b.Agent == a.Agent }).CheckAddress(a.Address) == nil {
			call.Note("%s may still be open: browser.ssrfPolicy or another entry of the list lets it pass.", a.Address)
		}
	}
	reply.Removed = describeAllowances(removed)
	return reply, nil
}

func describeAllowances(all []target.Allowance) []action.AllowedPort {
	described := make([]action.AllowedPort, len(all))
	for i, a := range all {
		described[i] = action.AllowedPort{Address: a.Address.String(), Agent: a.Agent, Client: a.Client}
	}
	return described
}

// AllowForClient opens ports, each given as HOST:PORT, to one client until release is called. The caller must have a
// Client of its own. Whoever asks for this needs the operator's rights, which are the embedder's to check.
func (c *Controller) AllowForClient(caller action.Caller, addresses []string) (release func(), err error) {
	_, rights, err := c.rightsNow(caller)
	if err != nil {
		return nil, err
	}
	if caller.Client == "" || len(addresses) > maxAllowances {
		return nil, action.Errorf(action.InvalidRequest, "name a client, and at most %d addresses", maxAllowances)
	}
	hold := rand.Text()
	held, err := parseAllowances(addresses, target.Allowance{Agent: rights.caller.Agent, Session: rights.caller.Session, Client: caller.Client, Hold: hold})
	if err != nil {
		return nil, err
	}
	if _, err := c.changeAllowances(func(all []target.Allowance) ([]target.Allowance, error) {
		// A client that asks again replaces a hold whose end we may not have seen yet.
		return c.addAllowances(slices.DeleteFunc(all, func(a target.Allowance) bool { return a.Client == caller.Client }), held)
	}); err != nil {
		return nil, err
	}
	c.options.Log.Info("allowed ports to a client while it runs", "ports", describeAllowances(held))
	return func() {
		_, _ = c.changeAllowances(func(all []target.Allowance) ([]target.Allowance, error) { // This change never fails.
			return slices.DeleteFunc(all, func(a target.Allowance) bool { return a.Hold == hold }), nil
		})
	}, nil
}

// openAllowances opens the caller's own allowances in the browser that its call is about to use.
func (c *Controller) openAllowances(call *Call) {
	c.followAllowances()
	all := c.settings.Snapshot().Allowances
	if len(all) == 0 || call.Request.Spec().Scope != action.ScopePage || call.Route.Target == action.Node {
		return
	}
	place := target.HostPlace(cmp.Or(call.Request.Profile, call.Settings.Browser.DefaultProfile))
	if call.Route.Target == action.Sandbox {
		place = sandbox.PlaceOf(call.Settings, call.Caller)
	}
	isClosed := func(a target.Allowance) bool { return a.IsFor(call.Caller) && !a.IsOpenIn(place) }
	if !slices.ContainsFunc(all, isClosed) {
		return
	}
	// The change never fails, and a sandbox takes no call before it has the policy.
	_, _ = c.changeAllowances(func(all []target.Allowance) ([]target.Allowance, error) {
		for i, a := range all {
			if isClosed(a) {
				all[i].UsedIn = slices.Concat(a.UsedIn[max(0, len(a.UsedIn)-maxPlaces+1):], []string{place.Name})
			}
		}
		return all, nil
	})
}
