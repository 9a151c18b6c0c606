package cli

import (
	"strings"
	"testing"
)

func TestEveryCommandOfTheSkillMakesAModelsCall(t *testing.T) {
	term := newTerminal(t)
	printed, status := term.run("skill")
	if status != 0 || !strings.HasPrefix(printed, "---\nname: sandbox-browser\ndescription: ") || len(printed) > 4000 {
		t.Fatalf("skill gave status %d, and %d bytes: %s", status, len(printed), printed)
	}
	commands := 0
	for line := range strings.Lines(printed) {
		if !strings.HasPrefix(line, programName+" --fenced ") {
			continue
		}
		commands++
		if output, _ := term.run(strings.TrimPrefix(line, programName)); !term.request.ForModel || term.request.Ignored != nil {
			t.Errorf("%s: %+v: %s", line, term.request, output)
		}
	}
	if commands == 0 {
		t.Error("the skill shows no command")
	}
}
