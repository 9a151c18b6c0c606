package docker

import (
	"context"
	"io/fs"
	"os"
	"slices"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// ownAppArmor names the profile that `sandbox-browser-setup --print-apparmor` prints.
const ownAppArmor = "sandbox-browser"

// loadedProfiles has a folder for each profile in the kernel. Any user may read it, but a container does not see it.
const loadedProfiles = "/sys/kernel/security/apparmor/policy/profiles"

// withAppArmor names our profile for a sandbox that needs user namespaces, if root has loaded it and the settings name
// none. The engine's own may refuse them.
func (d *daemon) withAppArmor(ctx context.Context, spec engine.Spec) (engine.Spec, error) {
	if spec.AppArmorProfile != "" || !spec.ChromiumSandbox || !isEnforced(os.DirFS(loadedProfiles), ownAppArmor) {
		return spec, nil
	}
	result, err := d.Info(ctx, client.InfoOptions{})
	if appliesAppArmor(result.Info) {
		spec.AppArmorProfile = ownAppArmor
	}
	return spec, d.explain("asking about the engine", err)
}

// appliesAppArmor is false for a rootless engine, although Podman then reports what the kernel has.
func appliesAppArmor(info system.Info) bool {
	return slices.Contains(info.SecurityOptions, "name=apparmor") && !slices.Contains(info.SecurityOptions, "name=rootless")
}

// isEnforced is false for a profile that only complains, which would be weaker than the engine's own.
func isEnforced(profiles fs.FS, name string) bool {
	folders, _ := fs.Glob(profiles, name+".*") // It fails only on a bad pattern.
	return slices.ContainsFunc(folders, func(folder string) bool {
		says := func(file, want string) bool {
			content, err := fs.ReadFile(profiles, folder+"/"+file)
			return err == nil && string(content) == want+"\n"
		}
		return says("name", name) && says("mode", "enforce")
	})
}
