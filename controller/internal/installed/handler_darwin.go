package installed

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

func defaultHandler() string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	list := filepath.Join(os.Getenv("HOME"), "Library/Preferences/com.apple.LaunchServices/com.apple.launchservices.secure.plist")
	out, err := exec.CommandContext(ctx, "/usr/bin/plutil", "-extract", "LSHandlers", "json", "-o", "-", list).Output()
	var handlers []struct{ LSHandlerURLScheme, LSHandlerRoleAll string }
	if err != nil || json.Unmarshal(out, &handlers) != nil {
		return ""
	}
	for _, handler := range handlers {
		if handler.LSHandlerURLScheme == "https" {
			return handler.LSHandlerRoleAll
		}
	}
	return ""
}
