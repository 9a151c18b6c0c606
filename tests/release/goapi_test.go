package release_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const module = "github.com/sandboxbrowser/sandbox-browser"

// notForImport matches the packages that make no promise. The root only carries the source to the builder.
var notForImport = regexp.MustCompile(`^` + module + `$|/(internal|tests|cmd|example)(/|$)`)

// goAPI has a line for each thing that another module can name. The settings' keys are among them, as fields' tags.
func goAPI(t *testing.T) (lines []string) {
	list := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}",
		"./cdpproxy/...", "./controller/...", "./entrypoint/...", "./images/...", "./netpolicy/...", "./vnc/...")
	list.Dir, list.Stderr = testbed.Root(t), os.Stderr
	listed, err := list.Output()
	must(t, err)
	for line := range strings.Lines(string(listed)) {
		path, compiled, _ := strings.Cut(strings.TrimSpace(line), " ")
		if notForImport.MatchString(path) {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(compiled) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		must(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, promise := range promisesOf(object) {
					lines = append(lines, "go "+strings.TrimPrefix(path, module+"/")+"."+name+promise)
				}
			}
		}
	}
	return lines
}

func promisesOf(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{" const " + spell(object.Type()) + " = " + object.Val().ExactString()}
	case *types.TypeName:
		return promisesOfType(object.Type())
	case *types.Var:
		return []string{" var " + spell(object.Type())}
	}
	return []string{" " + spell(object.Type())}
}

func promisesOfType(declared types.Type) (promises []string) {
	switch shape := declared.Underlying().(type) {
	case *types.Interface:
		// One line, because a new method breaks those who implement it.
		var methods []string
		for method := range shape.Methods() {
			if method.Exported() {
				methods = append(methods, method.Name()+strings.TrimPrefix(spell(method.Type()), "func"))
			}
		}
		return []string{" interface{" + strings.Join(methods, "; ") + "}"}
	case *types.Struct:
		promises = append(promises, " struct")
		for i := range shape.NumFields() {
			if field := shape.Field(i); field.Exported() {
				promise := "." + field.Name() + " " + spell(field.Type())
				if key, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ","); key != "" {
					promise += " json:" + key
				}
				promises = append(promises, promise)
			}
		}
	default:
		promises = append(promises, " type "+spell(shape))
	}
	for method := range types.NewMethodSet(types.NewPointer(declared)).Methods() {
		if method.Obj().Exported() {
			promises = append(promises, "."+method.Obj().Name()+" "+spell(method.Type()))
		}
	}
	return promises
}

// spell leaves out the names of a function's parameters, which a caller cannot depend on.
func spell(of types.Type) string {
	signature, isFunction := of.(*types.Signature)
	if !isFunction {
		return types.TypeString(of, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) (spelled []string) {
		for variable := range tuple.Variables() {
			spelled = append(spelled, spell(variable.Type()))
		}
		return spelled
	}
	params := list(signature.Params())
	if signature.Variadic() {
		params[len(params)-1] = "..." + strings.TrimPrefix(params[len(params)-1], "[]")
	}
	return strings.TrimSpace(fmt.Sprintf("func(%s) %s", strings.Join(params, ", "), strings.Join(list(signature.Results()), ", ")))
}
