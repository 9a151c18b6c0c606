package openclaw

import (
	"context"
	"unicode/utf8"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// maxResultWeight is OpenClaw's limit for the models with the least context. It cuts a longer result without regard for
// the cursor, or for the marker that ends a page's content.
const maxResultWeight = 16_000

// weight is no less than what OpenClaw counts for text. It counts Chinese, Japanese and Korean by their likely tokens.
func weight(text string) (total int) {
	for _, r := range text {
		switch {
		case r >= 0x4E00 && r <= 0x9FA5, r >= 0x3000 && r <= 0x30FF, r >= 0xAC00 && r <= 0xD7A3, r >= 0xFF01 && r <= 0xFF60, r == '·':
			total += 4
		case r < 0x2C0, r >= 0x370 && r < 0x1100, r >= 0x1200 && r < 0x2E80:
			total++
		default:
			total += 16
		}
	}
	return total
}

// charsThatFit estimates how much of such text is within the limit.
func charsThatFit(text string) int {
	return utf8.RuneCountInString(text) * maxResultWeight / weight(text) * 4 / 5
}

// doWithinLimit repeats a reading that came out too long with a lower maxChars, so that its cursor skips nothing.
func (b Bridge) doWithinLimit(ctx context.Context, caller action.Caller, request action.Request) (action.Result, error) {
	result, err := b.Service.Do(ctx, caller, request)
	if err != nil || weight(result.Text()) <= maxResultWeight || len(result.Writes()) > 0 {
		return result, err
	}
	switch params := request.Params.(type) {
	case action.Snapshot:
		params.MaxChars = charsThatFit(result.Text())
		request.Params = params
	case action.Text:
		params.MaxChars = charsThatFit(result.Text())
		request.Params = params
	default:
		return result, nil
	}
	shorter, err := b.Service.Do(ctx, caller, request)
	if err == nil && len(shorter.Notes) == 0 {
		shorter.Notes = result.Notes // Some are told only once.
	}
	return shorter, err
}

// fitted is the text of a result or an error, within the limit.
func fitted(subject interface {
	Text() string
	TextWithin(chars int) string
}) string {
	text := subject.Text()
	for chars := maxResultWeight; weight(text) > maxResultWeight && chars > 0; {
		chars = min(charsThatFit(text), chars*4/5)
		text = subject.TextWithin(chars)
	}
	return text
}
