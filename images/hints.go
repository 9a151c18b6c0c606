package images

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	buildkit "github.com/moby/buildkit/client"
)

// failureHints are what a build's progress shows of why it failed. BuildKit's own error names only the step.
type failureHints struct {
	pullFailed, mirrorUnreachable, wrongArchitecture bool
}

func (s *failureHints) observe(status *buildkit.SolveStatus) {
	for _, step := range status.Vertexes {
		if step.Error != "" && strings.Contains(step.Name, "load metadata for") {
			s.pullFailed = true
		}
	}
	for _, log := range status.Logs {
		s.observeOutput(log.Data)
	}
}

func (s *failureHints) observeOutput(output []byte) {
	s.mirrorUnreachable = s.mirrorUnreachable || bytes.Contains(output, []byte("Failed to fetch"))
	s.wrongArchitecture = s.wrongArchitecture || bytes.Contains(bytes.ToLower(output), []byte("exec format error"))
}

// explain adds the next step to a build's error.
func (s *failureHints) explain(options Options, err error) error {
	var advice string
	switch message := err.Error(); {
	case s.pullFailed:
		advice = fmt.Sprintf("The base image %s could not be pulled. Where no image registry is reachable, "+
			"--bootstrap makes a base from Debian's packages.", cmp.Or(options.Base, defaultBase))
	case s.wrongArchitecture:
		advice = fmt.Sprintf("This builder cannot run %s programs. Install qemu-user-static on its machine, "+
			"or build on a machine of that architecture.", options.Platform)
	case options.Bootstrap && !options.Refresh && strings.HasSuffix(message, "operation not permitted"):
		advice = "A base that an earlier version made holds device files, which a rootless engine cannot unpack. Add --refresh, once."
	case strings.Contains(message, "network.host"):
		advice = "Start buildkitd with --allow-insecure-entitlement network.host, or leave out --network host."
	case strings.Contains(message, "failed to push"):
		advice = pushAdvice(options)
	case !options.HostNetwork && (s.mirrorUnreachable || strings.Contains(message, "network bridge not found")):
		advice = "The build could not reach Debian's mirror. If this machine can, add --network host."
	case s.mirrorUnreachable:
		advice = "The build could not reach Debian's mirror. Check this machine's network."
	default:
		return fmt.Errorf("building %s: %w", options.Tag, err)
	}
	return fmt.Errorf("building %s: %w\n%s", options.Tag, err, advice)
}
