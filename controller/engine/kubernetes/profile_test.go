package kubernetes

import (
	"os"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/seccomp"
)

// Kustomize reads no file outside its own directory, so the manifests hold a copy.
func TestTheShippedProfileIsTheOneThatTheOtherEnginesUse(t *testing.T) {
	shipped, err := os.ReadFile("../../../deploy/kubernetes/seccomp/chromium.json")
	if err != nil || string(shipped) != seccomp.Chromium {
		t.Errorf("copy controller/engine/internal/seccomp/chromium.json to deploy/kubernetes/seccomp (%v)", err)
	}
}
