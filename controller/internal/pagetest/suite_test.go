package pagetest

import (
	"testing"
)

func TestBehindTheProxy(t *testing.T) { Run(t, NewDirect(t).Browser) }

func TestAttached(t *testing.T) { Run(t, NewDirectAttached(t).Browser) }
