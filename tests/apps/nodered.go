package apps

import (
	"context"
	"net/http"
	"path/filepath"
)

// NodeRED has one empty flow, and no login.
type NodeRED struct{ *Server }

// StartNodeRED needs Node.js 24 on PATH. The caller stops it.
func StartNodeRED(ctx context.Context, o Options) (_ *NodeRED, err error) {
	s, err := newServer("node-red", o)
	if err != nil {
		return nil, err
	}
	defer s.stopIfFailed(&err)
	err = s.serve(ctx, "/flows", "node", filepath.Join(s.installed, "node_modules/node-red/red.js"), "--userDir", s.Dir, "--port", s.port,
		"--no-telemetry", "-D", "uiHost="+s.host, "-D", "editorTheme.tours=false", "-D", "externalModules.palette.allowInstall=false")
	if err != nil {
		return nil, err
	}
	n := &NodeRED{s}
	return n, n.Reset(ctx)
}

// Node is a node, or with the type "tab" a flow.
type Node struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// Flow is the ID of the tab that it is on.
	Flow  string `json:"z,omitempty"`
	Name  string `json:"name,omitempty"`
	Label string `json:"label,omitempty"`
	// Func is a function node's code.
	Func string `json:"func,omitempty"`
	// Repeat is an inject node's interval. The editor takes one that lacks the key for invalid.
	Repeat  string `json:"repeat"`
	Outputs int    `json:"outputs,omitempty"`
	X       int    `json:"x,omitempty"`
	Y       int    `json:"y,omitempty"`
	// Wires holds, for each output, the IDs of the nodes that it leads to.
	Wires [][]string `json:"wires,omitempty"`
}

// Reset deploys one flow, with the ID "flow", that holds these nodes.
func (n *NodeRED) Reset(ctx context.Context, nodes ...Node) error {
	return n.Call(ctx, http.MethodPost, "/flows", append([]Node{{ID: "flow", Type: "tab", Label: "Flow 1"}}, nodes...), nil)
}

// Nodes returns what is deployed.
func (n *NodeRED) Nodes(ctx context.Context) ([]Node, error) {
	var nodes []Node
	err := n.Call(ctx, http.MethodGet, "/flows", nil, &nodes)
	return nodes, err
}
