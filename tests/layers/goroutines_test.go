package layers_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// The packages that read what an engine, a browser or a node sends. The entrypoint's own goroutines supervise
	// processes, and its container is better replaced than left without one of them.
	readsReplies = regexp.MustCompile(`^(controller|internal|netpolicy)/`)
	// Helpers for tests, and the parts of the command that talk only to the terminal and to the service.
	exempt = regexp.MustCompile(`_test\.go$|/(enginetest|memory|pagetest|example)/|^controller/cli/([^/]+|internal/client/.*|internal/service/serve\.go)$`)
	// These run no code of ours, or recover by themselves.
	foreign = []string{"Close", "CloseNow", "FreeOSMemory", "Serve"}
)

// started returns the function that a node runs in a new goroutine, or nil. The functions that context.AfterFunc runs
// only close and cancel.
func started(node ast.Node) ast.Expr {
	switch node := node.(type) {
	case *ast.GoStmt:
		return node.Call.Fun
	case *ast.CallExpr:
		if name := lastName(node.Fun); len(node.Args) > 0 && (name == "Go" || name == "TryGo" || name == "DoChan" || name == "AfterFunc" && isOf("time", node.Fun)) {
			return node.Args[len(node.Args)-1]
		}
	}
	return nil
}

func lastName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

func isOf(pkg string, e ast.Expr) bool {
	selector, ok := e.(*ast.SelectorExpr)
	return ok && lastName(selector.X) == pkg
}

func containsPanics(body *ast.BlockStmt) bool {
	return slices.ContainsFunc(body.List, func(statement ast.Stmt) bool {
		switch statement := statement.(type) {
		case *ast.DeferStmt:
			return isOf("contain", statement.Call.Fun)
		case *ast.ExprStmt:
			call, ok := statement.X.(*ast.CallExpr)
			return ok && isOf("contain", call.Fun) && lastName(call.Fun) == "Loop"
		}
		return false
	})
}

func TestNoGoroutineCanEndTheProcess(t *testing.T) {
	positions, packages := token.NewFileSet(), map[string][]*ast.File{}
	err := fs.WalkDir(os.DirFS("../.."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || !readsReplies.MatchString(name) || exempt.MatchString(name) {
			return err
		}
		file, err := parser.ParseFile(positions, path.Join("../..", name), nil, parser.SkipObjectResolution)
		packages[path.Dir(name)] = append(packages[path.Dir(name)], file)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, files := range packages {
		safe := slices.Clone(foreign)
		for _, file := range files {
			for _, declaration := range file.Decls {
				if function, ok := declaration.(*ast.FuncDecl); ok && function.Body != nil && containsPanics(function.Body) {
					safe = append(safe, function.Name.Name)
				}
			}
		}
		for _, file := range files {
			for node := range ast.Preorder(file) {
				function := started(node)
				if function == nil {
					continue
				}
				checked++
				if literal, ok := function.(*ast.FuncLit); (!ok || !containsPanics(literal.Body)) && !slices.Contains(safe, lastName(function)) {
					t.Errorf("%s: begin this goroutine's function with `defer contain.Panic()`; see internal/contain", positions.Position(function.Pos()))
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no goroutine")
	}
}
