package kubernetes

import (
	"context"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	pods    = "pods"
	claims  = "persistentvolumeclaims"
	secrets = "secrets"
	events  = "events"
)

// watchUntil shows visit the objects that match a selector, at once and after each change, until it returns true. The
// one that changed last comes last. param is "fieldSelector" or "labelSelector".
func watchUntil[T metav1.Object](ctx context.Context, c *cluster, resource, param, selector string, visit func([]T) (done bool)) error {
	// The server ends a watch every so often. One that ends each at once must not be flooded.
	restarts := rate.NewLimiter(rate.Every(time.Second), 3)
	for restarts.Wait(ctx) == nil {
		list, err := c.get(resource).Param(param, selector).Do(ctx).Get()
		if err != nil {
			return err
		}
		var objects []T
		if err := meta.EachListItem(list, func(item runtime.Object) error {
			objects = append(objects, item.(T))
			return nil
		}); err != nil {
			return err
		}
		changes, err := c.get(resource).Param(param, selector).Param("watch", "true").
			Param("resourceVersion", list.(metav1.ListInterface).GetResourceVersion()).Watch(ctx)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			continue
		} else if err != nil {
			return err
		}
		if visitChanges(objects, changes, visit) {
			return nil
		}
	}
	<-ctx.Done()
	return ctx.Err()
}

func visitChanges[T metav1.Object](objects []T, changes watch.Interface, visit func([]T) bool) (done bool) {
	defer changes.Stop()
	for !visit(objects) {
		change := <-changes.ResultChan()
		changed, ok := change.Object.(T)
		if !ok { // The watch has ended, or failed.
			return false
		}
		objects = slices.DeleteFunc(objects, func(object T) bool { return object.GetName() == changed.GetName() })
		if change.Type != watch.Deleted {
			objects = append(objects, changed)
		}
	}
	return true
}

// delete removes the object with this UID, and not a successor, and waits until it is gone. A nil grace is its own.
func (c *cluster) delete(ctx context.Context, resource, name string, uid types.UID, grace *int64) error {
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, GracePeriodSeconds: grace}
	err := c.request(http.MethodDelete, resource).Name(name).Body(options).Do(ctx).Error()
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	if err == nil {
		err = watchUntil(ctx, c, resource, "fieldSelector", "metadata.name="+name, func(found []metav1.Object) bool {
			return len(found) == 0 || found[0].GetUID() != uid
		})
	}
	return c.wrapError("removing "+name, err)
}

// watchWarnings passes on each warning about an object, until the context ends. Some failures show only there.
func (c *cluster) watchWarnings(ctx context.Context, uid types.UID, warn func(*corev1.Event)) {
	// Without events, a wait still ends by the Pod's status or by its deadline.
	_ = watchUntil(ctx, c, events, "fieldSelector", "involvedObject.uid="+string(uid), func(found []*corev1.Event) bool {
		for _, event := range found {
			if event.Type == corev1.EventTypeWarning || event.Reason == failedBinding {
				warn(event)
			}
		}
		return false
	})
}
