//go:build soak && linux

package soak

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// maxRefusalKiB caps what the service may grow by while it refuses.
const maxRefusalKiB = 128 << 10

// excess is a request that is far past a limit of the control API.
type excess struct {
	name, path string
	body       []byte
}

func excesses() []excess {
	step := `{"kind":"press","key":"a"}`
	nested := func(open, inner, shut string, depth int) []byte {
		return []byte(strings.Repeat(open, depth) + inner + strings.Repeat(shut, depth))
	}
	return []excess{
		{"the size of a request", "/actions/evaluate", fmt.Appendf(nil, `{"fn": %q}`, strings.Repeat("1", 10*action.MaxRequestBytes))},
		{"the size of a head", "/actions/status?" + strings.Repeat("x", 640<<10), nil},
		{"the size of a file", "/files?name=large", make([]byte, 10*maxFileSize)},
		{"the length of a batch", "/actions/batch", []byte(`{"actions":[` + strings.Repeat(step+",", 1000) + step + `]}`)},
		{"the depth of a batch", "/act", nested(`{"kind":"batch","actions":[`, step, `]}`, 4000)},
		{"the depth of JSON", "/actions/setHeaders", nested(`{"headers":`, "1", "}", 50_000)},
		{"the number of uploads", "/actions/upload", []byte(`{"paths":[` + strings.Repeat(`"a",`, 2560) + `"a"]}`)},
		{"the size of a viewport", "/actions/resize", []byte(`{"width": 81920, "height": 81920}`)},
	}
}

// tryExcesses expects each to be refused quickly, with little memory.
func (w *world) tryExcesses(all []excess) {
	status := fmt.Sprintf("/proc/%d/status", w.service.pid)
	peakKiB := func() (peak int) {
		content, err := os.ReadFile(status)
		_, rest, _ := bytes.Cut(content, []byte("VmHWM:"))
		_, scanErr := fmt.Sscan(string(rest), &peak)
		must(w.t, errors.Join(err, scanErr))
		return peak
	}
	for _, e := range all {
		// This starts the peak again from what is resident now.
		must(w.t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", w.service.pid), []byte("5"), 0))
		before, began := peakKiB(), time.Now()
		// A refusal that comes before the body is sent can show as a reset.
		_, err := w.operator.exchange(http.MethodPost, e.path, e.body)
		failure, answered := errors.AsType[*action.Error](err)
		refused := err != nil && (!answered || failure.Code == "" || failure.Code.HTTPStatus() < 500)
		if took, grew := time.Since(began), peakKiB()-before; !refused || took > slack || grew > maxRefusalKiB {
			w.verdict.fail(limits, "past %s: %.200v, after %s and %d KiB", e.name, err, took, grew)
		}
	}
}

// tryLargeWork runs the longest batch, and uploads ten times the usual file.
func (c *caller) tryLargeWork(v *visit) error {
	steps := `{"actions":[` + strings.Repeat(`{"kind":"hover","selector":"button"},`, 99) + `{"kind":"hover","selector":"a"}]}`
	batch, err := action.Decode("batch", []byte(steps))
	if err != nil {
		return err
	}
	batch.Target, batch.Profile, batch.TargetID = c.route.Target, c.route.Profile, v.tab
	body, err := batch.Encode()
	if err == nil {
		_, err = c.call(http.MethodPost, "/actions/batch", body, batch.Timeout()+slack)
	}
	if err != nil {
		return err
	}
	return c.uploadContent(v, bytes.Repeat(invoiceOf(v.task), 10))
}
