package containerd_test

import (
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/containerd"
)

func TestAVolumeOfFormat1IsFound(t *testing.T) {
	stored := containerd.New(config.Containerd{StateDir: "testdata"})
	volumes, err := stored.Volumes(t.Context(), map[string]string{"sandbox-browser.owner": "sample"})
	if err != nil || len(volumes) != 1 || volumes[0].Name != "format-1" || volumes[0].Annotations["sandbox-browser.agent"] != "main" {
		t.Errorf("got %+v, %v", volumes, err)
	}
}
