package admin_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

func TestReadyKeepsTheCauseOfAFailureUnlessALaterAttemptGotFurther(t *testing.T) {
	refused := errors.New("the node refused")
	for timeout, wantCause := range map[time.Duration]bool{time.Second: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			failures := make(chan error, 1)
			failures <- refused
			client := admin.NewClient(func(context.Context) (net.Conn, error) {
				select {
				case err := <-failures:
					return nil, err
				default:
					conn, silent := net.Pipe()
					t.Cleanup(func() { silent.Close() })
					return conn, nil
				}
			}, "token")
			defer client.Close()
			if _, err := client.Ready(ctx); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, refused) != wantCause {
				t.Errorf("after %s it gave %v", timeout, err)
			}
		})
	}
}
