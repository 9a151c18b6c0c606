package config

// OpenClawFile is openclaw.json as it is written: with its includes, but without our own file, defaults or variables.
type OpenClawFile struct {
	Path string
	// Tree has the types that encoding/json uses. It is empty if there is no such file.
	Tree map[string]any
}

// ReadOpenClawFile is for the keys that only OpenClaw acts on.
func ReadOpenClawFile(o Options) (OpenClawFile, error) {
	p, err := locate(o)
	if err != nil {
		return OpenClawFile{}, err
	}
	root, err := (&treeReader{source: &source{options: o, stateDir: p.stateDir}, paths: p}).read(p.main)
	tree, isObject := root.plain().(map[string]any)
	if !isObject {
		tree = map[string]any{}
	}
	return OpenClawFile{Path: p.main, Tree: tree}, err
}

func (n node) plain() any {
	switch value := n.value.(type) {
	case object:
		members := map[string]any{}
		for key, member := range value {
			members[key] = member.plain()
		}
		return members
	case []node:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = item.plain()
		}
		return items
	}
	return n.value
}
