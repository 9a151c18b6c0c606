package config_test

import (
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

func TestAHeaderThatCannotBeSentIsAnErrorThatHidesIt(t *testing.T) {
	address, err := config.ParseURL("wss://me:secret@browser.example")
	if err != nil {
		t.Fatal(err)
	}
	type headers = map[string]config.Secret
	for problem, profile := range map[string]config.Profile{
		"with a cdpUrl":         {CDPHeaders: headers{"X-Key": "CANARY"}},
		"no header can have":    {CDPURL: address, CDPHeaders: headers{"X-Key: CANARY": "1"}},
		"the connection itself": {CDPURL: address, CDPHeaders: headers{"host": "CANARY"}},
		"given twice":           {CDPURL: address, CDPHeaders: headers{"x-key": "CANARY", "X-Key": "CANARY"}},
		"credentials in cdpUrl": {CDPURL: address, CDPHeaders: headers{"authorization": "CANARY"}},
		"one line":              {CDPURL: address, CDPHeaders: headers{"X-Key": "CANARY\r\nX-Other: 1"}},
	} {
		settings := config.Default()
		settings.Browser.Profiles = map[string]config.Profile{"cloud": profile}
		if err := settings.Validate(); err == nil || !strings.Contains(err.Error(), problem) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("want %q, got %v", problem, err)
		}
	}
}
