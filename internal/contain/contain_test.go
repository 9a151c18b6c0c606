package contain_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

func TestAPanicBecomesAnError(t *testing.T) {
	first := func(reply []int) (n int, err error) {
		defer contain.Into(&err)
		return reply[0], nil
	}
	if _, err := first(nil); !errors.Is(err, contain.ErrPanic) || !strings.Contains(err.Error(), "out of range") {
		t.Errorf("got %v", err)
	}
	if n, err := first([]int{7}); n != 7 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestALoopBeginsAgainUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		contain.Loop(t.Context(), func() {
			if runs++; runs < 3 {
				panic("an odd reply")
			}
		})
		if runs != 3 {
			t.Errorf("it ran %d times", runs)
		}
	})
}
