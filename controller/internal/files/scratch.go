package files

import (
	"crypto/rand"
	"os"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const scratchPrefix = ".call-"

// Scratch returns f for one call that crosses a link. Its files are apart from those of other calls, so that each
// upload keeps its name. maxSize is the far end's limit on a file, if it has said. It touches no file.
func (f *Folder) Scratch(maxSize int64) *Folder {
	scratch := *f
	scratch.call, scratch.hidden = scratchPrefix+rand.Text(), map[string][]Span{}
	if maxSize > 0 {
		scratch.maxSize = min(maxSize, f.maxSize)
	}
	return &scratch
}

// IsScratch reports whether what is saved here ends with the call.
func (f *Folder) IsScratch() bool { return f.call != "" }

// AfterDelivery calls then when it is known whether the call's answer and files have reached the caller's own folder.
// Unless a link lies between, that is at once. It is not safe for concurrent use.
func (f *Folder) AfterDelivery(then func(delivered bool)) {
	if f.IsScratch() {
		f.deliveries = append(f.deliveries, then)
	} else {
		then(true)
	}
}

// AwaitsDelivery reports whether something depends on Delivered.
func (f *Folder) AwaitsDelivery() bool { return len(f.deliveries) > 0 }

// Delivered says what became of a scratch folder's answer.
func (f *Folder) Delivered(delivered bool) {
	for _, then := range f.deliveries {
		then(delivered)
	}
	f.deliveries = nil
}

// Discard ends a scratch folder. Its uploads stay for keepUploads.
func (f *Folder) Discard(keepUploads time.Duration) {
	_ = os.RemoveAll(f.dir(media))
	_ = os.RemoveAll(f.dir(downloads))
	if remove := func() { _ = os.RemoveAll(f.dir(uploads)) }; keepUploads > 0 {
		time.AfterFunc(keepUploads, func() {
			defer contain.Panic()
			remove()
		})
	} else {
		remove()
	}
}
