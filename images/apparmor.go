package images

import _ "embed"

// AppArmorProfile is for a machine on which the engine's own profile keeps the browser image from starting.
//
//go:embed apparmor.profile
var AppArmorProfile string
