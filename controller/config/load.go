package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Load reads openclaw.json, lays sandbox-browser.json5 and the OPENCLAW_
// variables over it, and validates the result. Either file may be missing,
// unless it has been in use: see [Settings.Remember]. Faults in the settings
// come back together, as an [*Error].
func Load(o Options) (*Settings, error) { return load(o, nil) }

// load also fails if a file that earlier used has gone. earlier is nil for a first load.
func load(o Options, earlier *source) (*Settings, error) {
	p, err := locate(o)
	if err != nil {
		return nil, err
	}
	if earlier != nil && earlier.stateDir != p.stateDir {
		return nil, fmt.Errorf("the state directory was %s, and would now be %s; undo that, or restart the service", earlier.stateDir, p.stateDir)
	}
	if o.Path != "" {
		// Reload must find the same file after a change of working directory.
		o.Path = absolutePath(o.Path, p.home, "")
		if _, err := os.Stat(o.Path); errors.Is(err, os.ErrNotExist) {
			return nil, fileError(o.Path, "", errors.New("no such settings file; check the path, or write one with `sandbox-browser config init`"))
		}
	}
	s := Default()
	s.Service.Files.Dir = openClawFilesDir()
	s.StateDir, s.source = p.stateDir, &source{options: o, stateDir: p.stateDir, ownFile: p.own}
	if p.instance != "" {
		s.Gateway.Port = instancePort(p.instance)
	}
	reader := &treeReader{source: s.source, paths: p}
	trees, vars, err := reader.readAll()
	if err != nil {
		return nil, err
	}
	if err := s.source.checkUsedFilesExist(earlier); err != nil {
		return nil, err
	}

	d := &decoder{variables: vars, home: p.home, origins: map[string]string{}, unset: map[string]string{}, ownFile: p.own, warnings: reader.warnings}
	for _, tree := range trees {
		blocked := s.Browser.SSRFPolicy.BlockedHostnames
		d.decode(tree, reflect.ValueOf(s).Elem(), "", optionShared)
		d.warnOfDroppedBlocks(blocked, s.Browser.SSRFPolicy.BlockedHostnames, tree.file)
	}
	_, s.Agents.Defaults.Sandbox.ScopeWritten = d.origins["agents.defaults.sandbox.scope"]
	for _, tree := range trees {
		d.decodeAgents(tree.at("agents"), &s.Agents)
	}
	d.applyEnvironment(s)
	d.applyAuthMode(&s.Gateway.Auth)
	d.warnOfUnusedKeys(s)
	d.validate(s)
	if err := d.problems.err(); err != nil {
		return nil, err
	}
	for _, w := range d.warnings {
		s.Warnings = append(s.Warnings, w.String())
	}
	return s, nil
}

func (r *treeReader) readAll() ([]node, variables, error) {
	s, p := r.source, r.paths
	var trees []node
	if p.alternateMain != "" {
		s.absent = append(s.absent, absentFile{p.alternateMain, isGone})
	}
	for _, path := range []string{p.main, p.own} {
		tree, err := r.read(path)
		if err != nil {
			return nil, variables{}, err
		}
		trees = append(trees, tree)
	}
	path := filepath.Join(p.stateDir, ".env")
	content, err := s.read(path)
	var dotenv string
	if err == nil {
		dotenv, err = toText(content)
	}
	if err != nil {
		return nil, variables{}, fileError(path, "", err)
	}
	s.trackLastFile(path, !slices.ContainsFunc(dotenvLines(dotenv), dotenvLine.MatchString))
	return trees, newVariables(s.options, dotenv, trees...), nil
}

// decodeAgents reads agents.entries, and agents.list, which is its older form.
func (d *decoder) decodeAgents(section node, agents *Agents) {
	decode := func(id, key string, n node) {
		if n.at("sandbox").value == nil && n.at("permissions").value == nil {
			d.decode(n, reflect.ValueOf(&Agent{}).Elem(), key, optionShared) // for its warnings alone
			return
		}
		id = strings.ToLower(id)
		agent, ok := agents.Entries[id]
		if !ok {
			agent = agents.Defaults
		}
		d.decode(n, reflect.ValueOf(&agent).Elem(), key, optionShared)
		if n.at("sandbox").at("scope").value != nil {
			agent.Sandbox.ScopeWritten = true
		}
		d.origins[joinKey("agents.entries", id)] = n.file
		if agents.Entries == nil {
			agents.Entries = map[string]Agent{}
		}
		agents.Entries[id] = agent
	}
	list, isList := section.at("list").value.([]node)
	if given := section.at("list"); !isList && given.value != nil {
		d.mismatch(given, "agents.list", "a list in [ ]")
	}
	for i, n := range list {
		key := fmt.Sprintf("agents.list[%d]", i)
		if id, _ := n.at("id").value.(string); id != "" {
			decode(id, key, n)
		} else {
			d.problems.add(n.file, key, "must be an object with an id")
		}
	}
	entries, _ := section.at("entries").value.(object)
	for _, id := range entries.keys() {
		decode(id, joinKey("agents.entries", id), entries[id])
	}
}

func (d *decoder) applyEnvironment(s *Settings) {
	env := func(name string) string { return strings.TrimSpace(d.variables.get(name)) }
	if text := env("OPENCLAW_GATEWAY_PORT"); text != "" {
		// Compose files give it as host:port.
		port, err := strconv.Atoi(text[strings.LastIndexByte(text, ':')+1:])
		if err != nil || port < 1 || port > maxGatewayPort {
			d.problems.add("", "OPENCLAW_GATEWAY_PORT", "is %q; it must be a port from 1 to %d", text, maxGatewayPort)
		} else {
			s.Gateway.Port = port
		}
	}
	auth := &s.Gateway.Auth
	auth.Token = cmp.Or(auth.Token, Secret(env("OPENCLAW_GATEWAY_TOKEN")))
	auth.Password = cmp.Or(auth.Password, Secret(env("OPENCLAW_GATEWAY_PASSWORD")))
	switch text := env("OPENCLAW_BROWSER_HEADLESS"); strings.ToLower(text) {
	case "":
	case "1", "true", "yes", "on":
		s.Browser.HeadlessOverride = new(true)
	case "0", "false", "no", "off":
		s.Browser.HeadlessOverride = new(false)
	default:
		d.problems.add("", "OPENCLAW_BROWSER_HEADLESS", "is %q; it must be 1, true, yes, on, 0, false, no or off", text)
	}
}

// applyAuthMode leaves only the secret that the mode names.
func (d *decoder) applyAuthMode(auth *Auth) {
	switch auth.Mode {
	case "token":
		auth.Password = ""
	case "password":
		auth.Token = ""
	case "none", "trusted-proxy":
		d.warn("gateway.auth.mode", "%q is ignored: the control API always needs a secret, and generates one if none is set", auth.Mode)
		auth.Mode = ""
	}
}

// warnOfDroppedBlocks warns when one file's list replaces another's, and so
// allows a host that the first one blocks.
func (d *decoder) warnOfDroppedBlocks(before, after []string, file string) {
	for _, host := range before {
		if !slices.Contains(after, host) {
			d.warnings.add(file, "browser.ssrfPolicy.blockedHostnames", "replaces the list in %s, so %q is no longer blocked; repeat it here to keep it", openClawFile, host)
			return
		}
	}
}

func (d *decoder) warn(key, format string, args ...any) {
	d.warnings.add(d.origin(key), key, format, args...)
}

// validate adds the faults in values, except for keys that had the wrong type.
func (d *decoder) validate(s *Settings) {
	mistyped := slices.Clone(d.problems)
	for _, p := range s.problems() {
		if name, ok := d.unset[p.Key]; ok {
			p.Message = "uses the variable " + name + ", which is not set, and so " + p.Message
		}
		if !slices.ContainsFunc(mistyped, func(m Problem) bool { return m.Key == p.Key }) {
			d.problems.add(d.origin(p.Key), p.Key, "%s", p.Message)
		}
	}
}

// origin is the file that set a key, or else the nearest section around it.
func (d *decoder) origin(key string) string {
	for {
		if file, ok := d.origins[key]; ok || key == "" {
			return file
		}
		key = key[:max(0, strings.LastIndexAny(key, ".["))]
	}
}
