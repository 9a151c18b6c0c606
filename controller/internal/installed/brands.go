package installed

// brand says where one Chromium-based browser is installed and keeps its data. Paths use slashes.
type brand struct {
	name string
	// handlers are parts of the names by which systems record their default browser, in lower case.
	handlers []string
	// onlyAsDefault browsers are used only if the person made them the default.
	onlyAsDefault bool

	commands  []string // Linux: names on PATH
	linux     []string
	flatpak   string
	snap      string
	linuxData string // under the XDG configuration directory

	macApp  string
	macData string // under ~/Library/Application Support

	windowsDir string // under Program Files or LOCALAPPDATA; holds Application and User Data
	windowsExe string
}

// brands is in the order of preference.
var brands = []brand{
	{
		name: "chrome", handlers: []string{"google-chrome", "com.google.chrome", "chromehtml"},
		commands: []string{"google-chrome", "google-chrome-stable", "chrome"}, linux: []string{"/opt/google/chrome/chrome"},
		flatpak: "com.google.Chrome", linuxData: "google-chrome",
		macApp: "Google Chrome", macData: "Google/Chrome",
		windowsDir: "Google/Chrome", windowsExe: "chrome.exe",
	},
	{
		name: "brave", handlers: []string{"brave"},
		commands: []string{"brave-browser", "brave-browser-stable", "brave"}, linux: []string{"/opt/brave.com/brave/brave-browser"},
		flatpak: "com.brave.Browser", snap: "brave", linuxData: "BraveSoftware/Brave-Browser",
		macApp: "Brave Browser", macData: "BraveSoftware/Brave-Browser",
		windowsDir: "BraveSoftware/Brave-Browser", windowsExe: "brave.exe",
	},
	{
		name: "edge", handlers: []string{"microsoft-edge", "com.microsoft.edge", "msedgehtm"},
		commands: []string{"microsoft-edge", "microsoft-edge-stable"}, linux: []string{"/opt/microsoft/msedge/msedge"},
		flatpak: "com.microsoft.Edge", linuxData: "microsoft-edge",
		macApp: "Microsoft Edge", macData: "Microsoft Edge",
		windowsDir: "Microsoft/Edge", windowsExe: "msedge.exe",
	},
	{
		name: "chromium", handlers: []string{"chromium"},
		commands: []string{"chromium", "chromium-browser"}, linux: []string{"/usr/lib/chromium/chromium"},
		flatpak: "org.chromium.Chromium", snap: "chromium", linuxData: "chromium",
		macApp: "Chromium", macData: "Chromium",
		windowsDir: "Chromium", windowsExe: "chrome.exe",
	},
	{
		name: "canary", handlers: []string{"chrome-canary", "chrome-unstable", "chrome.canary", "chromesshtm"},
		commands: []string{"google-chrome-canary", "google-chrome-unstable"}, linuxData: "google-chrome-canary",
		macApp: "Google Chrome Canary", macData: "Google/Chrome Canary",
		windowsDir: "Google/Chrome SxS", windowsExe: "chrome.exe",
	},
	{
		name: "vivaldi", handlers: []string{"vivaldi"}, onlyAsDefault: true,
		commands: []string{"vivaldi", "vivaldi-stable"}, flatpak: "com.vivaldi.Vivaldi", linuxData: "vivaldi",
		macApp: "Vivaldi", macData: "Vivaldi",
		windowsDir: "Vivaldi", windowsExe: "vivaldi.exe",
	},
}
