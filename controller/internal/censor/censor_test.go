package censor_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/censor"
)

func TestHeadersKeepTheirShape(t *testing.T) {
	e := action.Exchange{
		NetworkRequest: action.NetworkRequest{URL: "https://a.test/?page=2&access_token=abc"},
		Request: action.HTTPMessage{Headers: map[string]string{
			"cookie": "theme=dark; sid=0123456789abcdef; bmFtZWxlc3M=", "authorization": "Bearer abc", "x-api-key": "abc", "x-own": "abc",
			"referer": "https://a.test/?token=abc", "accept": "*/*",
		}},
		Response: action.HTTPMessage{
			Headers: map[string]string{"set-cookie": "a=1; HttpOnly\nb=2", "www-authenticate": "Basic"},
			Body:    "you sent 0123456789abcdef, in the dark",
		},
	}
	want := action.Exchange{
		NetworkRequest: action.NetworkRequest{URL: "https://a.test/?page=2&access_token=[hidden]"},
		Request: action.HTTPMessage{Headers: map[string]string{
			"cookie": "theme=[hidden]; sid=[hidden]; [hidden]", "authorization": "Bearer [hidden]", "x-api-key": "[hidden]", "x-own": "[hidden]",
			"referer": "https://a.test/?token=[hidden]", "accept": "*/*",
		}},
		Response: action.HTTPMessage{
			Headers: map[string]string{"set-cookie": "a=[hidden]; HttpOnly\nb=[hidden]", "www-authenticate": "Basic"},
			Body:    "you sent [hidden], in the dark",
		},
	}
	censor.Exchange(&e, []string{"x-own"})
	if diff := cmp.Diff(want, e); diff != "" {
		t.Error(diff)
	}
}

func TestFieldsAreKnownByName(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{"text/plain", `{"author":"ada","user":{"newPassword": "a\"b"},"pin":1234,"token_type":"bearer"}`, `{"author":"ada","user":{"newPassword": "[hidden]"},"pin":"[hidden]","token_type":"bearer"}`},
		{"application/json", `{"token":"","refreshToken":null,"spin":3}`, `{"token":"","refreshToken":null,"spin":3}`},
		{"application/x-www-form-urlencoded", "user%5Bpassword%5D=a+b&name=ada&_csrf=x", "user%5Bpassword%5D=[hidden]&name=ada&_csrf=[hidden]"},
		{"multipart/form-data", "--b\r\nContent-Disposition: form-data; name=\"pwd\"\r\n\r\na b\r\n--b--", "--b\r\nContent-Disposition: form-data; name=\"pwd\"\r\n\r\n[hidden]\r\n--b--"},
		{"text/javascript", "const url = `/x?token=${token}`\n", "const url = `/x?token=${token}`\n"},
	} {
		e := action.Exchange{Request: action.HTTPMessage{Headers: map[string]string{"content-type": c.contentType}, Body: c.body}}
		if censor.Exchange(&e, nil); e.Request.Body != c.want {
			t.Errorf("%s\n got %q\nwant %q", c.contentType, e.Request.Body, c.want)
		}
	}
}
