package installed

import "golang.org/x/sys/windows/registry"

func defaultHandler() string {
	const choice = `Software\Microsoft\Windows\Shell\Associations\UrlAssociations\https\UserChoice`
	key, err := registry.OpenKey(registry.CURRENT_USER, choice, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	id, _, _ := key.GetStringValue("ProgId") // empty if there is none
	return id
}
