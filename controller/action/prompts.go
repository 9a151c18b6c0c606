package action

// promptSentences has each type of the browser's own prompts, with what became of it.
var promptSentences = map[string]string{
	"application":       "The page tried to open another application, which was not allowed:",
	"applicationPrompt": "The page tried to open another application. If the browser is asking about that, the tab takes no input until a person answers or it goes to another site:",
	"popup":             "The browser blocked a popup that no click had just asked for. To see it, open its address:",
	"passkey":           "The page asked for a passkey or a security key, which was declined. Choose another way, or have a person sign in.",
	"identity":          "The page asked the browser to sign in with another account or an ID, which was declined. Choose another way, or have a person sign in.",
	"authentication":    "This origin asked for HTTP authentication or a client certificate, and got none that it took. Set credentials for it and reload, or have a person sign in:",
	"certificate":       "This origin asked for a client certificate, so the tab is now blank. Only a person may choose one, in this browser's window:",
	"permission":        "The page asked for a permission, which was declined. To allow it, grant it (set geo for a position) and try again:",
	"print":             "The page asked to print, which was declined. Use pdf to save it.",
	"savePicker":        "The page asked where to save a file. What it writes becomes a download.",
	"folderPicker":      "The page asked for a folder through a picker that cannot be answered, so that was declined. Look for a file input or a drop zone.",
	"device":            "The page asked to choose a USB, Bluetooth, serial or HID device, which was declined.",
	"screen":            "The page asked to capture or cast the screen, which was declined.",
	"payment":           "The page asked for the browser's payment sheet, which was declined. Look for a form.",
	"share":             "The page asked to share through another application, which was declined.",
	"install":           "The page asked to be installed as an application, which was declined.",
	"protocolHandler":   "The page asked to handle a kind of link, which was declined.",
}

// IsPrompt reports whether a [DialogInfo] of this type is a prompt of the browser's own, which is answered for the caller.
func IsPrompt(dialogType string) bool { return promptSentences[dialogType] != "" }
