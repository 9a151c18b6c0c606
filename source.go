// Package sandboxbrowser carries this module's source, so that the image builder can compile the programs that go into
// an image with no checkout at hand. It is here because go:embed cannot reach above its own directory.
//
// To embed the browser in a program, import the controller package.
package sandboxbrowser

import "embed"

// Source is for the images package. Its content is no promise.
//
//go:embed go.mod go.sum cdpproxy cmd controller entrypoint internal netpolicy vnc
var Source embed.FS
