package cli

import (
	_ "embed"
	"strings"

	"github.com/urfave/cli/v2"
)

//go:embed SKILL.md
var skill string

func (p *program) skillCommand() command {
	return withArgumentCheck(command{
		usage: "skill", example: "> SKILL.md", help: "Print a SKILL.md that teaches an agent these commands",
		run: func(*cli.Context) error { return p.print(strings.TrimSpace(skill)) },
	})
}
