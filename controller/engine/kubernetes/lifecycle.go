package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	// stepTimeout bounds work that must not stop halfway when its caller gives up.
	stepTimeout = time.Minute
	// claimHeadStart is how long before its Pod a new claim may have been made.
	claimHeadStart = 3 * time.Second
	// nodeSlack is how long after a Pod's grace its node may take to confirm that it has ended.
	nodeSlack = 10 * time.Second
)

// atOnce is the grace of a deletion that does not wait for the node.
var atOnce = new(int64(0))

func (c *cluster) Create(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	wanted, err := c.pod(spec)
	if err != nil {
		return engine.Container{}, err
	}
	var claim *corev1.PersistentVolumeClaim
	if spec.Volume != nil {
		if claim, err = c.ensureClaim(ctx, *spec.Volume, c.podSettings(spec)); err != nil {
			return engine.Container{}, err
		}
	}
	if err := ctx.Err(); err != nil {
		return engine.Container{}, err
	}
	// Cancelling this request would leave it unknown whether there is a Pod to remove.
	work, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	pod := &corev1.Pod{}
	if err := c.request(http.MethodPost, pods).Body(wanted).Do(work).Into(pod); apierrors.IsAlreadyExists(err) {
		return engine.Container{}, fmt.Errorf("%w: %s", engine.ErrNameTaken, spec.Name)
	} else if err != nil {
		return engine.Container{}, c.wrapError("the cluster did not admit the Pod "+spec.Name, err)
	}
	err = c.wrapError("storing the secrets of "+spec.Name, c.request(http.MethodPost, secrets).Body(secretOf(pod, spec.Secrets)).Do(work).Error())
	if err == nil {
		if pod, err = c.awaitStart(ctx, pod, claim); err == nil {
			return describe(pod), nil
		}
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	if cannotStart(pod) != nil || holdUp(pod) != nil {
		return engine.Container{}, errors.Join(err, c.delete(cleanup, pods, pod.Name, pod.UID, atOnce))
	}
	return engine.Container{}, errors.Join(err, c.Remove(cleanup, describe(pod)))
}

// secretOf is owned by its Pod, so the cluster removes it however the Pod ends.
func secretOf(pod *corev1.Pod, values map[string]string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: objectMeta(secretName(pod), nil, nil), StringData: values, Immutable: new(true)}
	secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}}
	return secret
}

// awaitStart returns the Pod as it was last seen, with an error if its container did not start.
func (c *cluster) awaitStart(ctx context.Context, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) (*corev1.Pod, error) {
	ctx, fail := context.WithCancelCause(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer fail(nil)
	subjects := []types.UID{pod.UID}
	if claim != nil && claim.Status.Phase != corev1.ClaimBound {
		subjects = append(subjects, claim.UID)
	}
	created := pod.CreationTimestamp.Time
	var lastWarning atomic.Pointer[corev1.Event]
	for _, uid := range subjects {
		watchers.Go(func() {
			defer contain.Panic()
			c.watchWarnings(ctx, uid, func(event *corev1.Event) {
				lastWarning.Store(event)
				if err := fatalWarning(event, created); err != nil {
					fail(err)
				}
			})
		})
	}
	await := func(ctx context.Context) error {
		seen, err := c.awaitPod(ctx, pod.Name, pod.UID, func(pod *corev1.Pod) bool { return describe(pod).State != engine.Starting })
		pod = cmp.Or(seen, pod)
		return err
	}
	patient, cancel := context.WithTimeout(ctx, retryPatience)
	defer cancel()
	err := await(patient)
	if err != nil && patient.Err() != nil && ctx.Err() == nil {
		if err := holdUp(pod); err != nil {
			return pod, fmt.Errorf("the Pod %s has not started in %s: %w", pod.Name, retryPatience, err)
		}
		err = await(ctx)
	}
	switch cause := context.Cause(ctx); {
	case err == nil:
		return pod, cannotStart(pod)
	case cause == nil:
		return pod, err
	case !errors.Is(cause, ctx.Err()):
		return pod, cause
	}
	progress := "a node may still be pulling its image"
	if err := holdUp(pod); err != nil {
		progress = err.Error()
	} else if event := lastWarning.Load(); event != nil {
		progress = "the cluster last said: " + event.Message
	}
	return pod, fmt.Errorf("the Pod %s had not started (%s): %w", pod.Name, progress, ctx.Err())
}

// awaitPod watches one Pod until it is as wanted, and returns it as it was last seen.
func (c *cluster) awaitPod(ctx context.Context, name string, uid types.UID, wanted func(*corev1.Pod) bool) (last *corev1.Pod, err error) {
	var gone bool
	err = watchUntil(ctx, c, pods, "fieldSelector", "metadata.name="+name, func(found []*corev1.Pod) bool {
		if gone = len(found) == 0 || found[0].UID != uid; !gone {
			last = found[0]
		}
		return gone || wanted(last)
	})
	if gone {
		return last, fmt.Errorf("%w: the Pod %s", engine.ErrNotFound, name)
	}
	return last, c.wrapError("watching the Pod "+name, err)
}

func (c *cluster) Wait(ctx context.Context, container engine.Container, state engine.State) (engine.Container, error) {
	await := func(ctx context.Context) (*corev1.Pod, error) {
		return c.awaitPod(ctx, container.Name, types.UID(container.ID), func(pod *corev1.Pod) bool { return describe(pod).State >= state })
	}
	// No change of the Pod marks the moment at which its Secret is overdue, so look again then.
	early, cancel := context.WithTimeout(ctx, secretTimeout+time.Second)
	defer cancel()
	pod, err := await(early)
	if err != nil && early.Err() != nil {
		pod, err = await(ctx)
	}
	if err != nil {
		return container, err
	}
	container = describe(pod)
	container.Exit = exitOf(pod)
	return container, nil
}

func selectorOf(wanted map[string]string) string {
	return labels.Set(objectMeta("", wanted, nil).Labels).String()
}

func (c *cluster) listPods(ctx context.Context, wanted map[string]string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := c.get(pods).Param("labelSelector", selectorOf(wanted)).Do(ctx).Into(&list)
	return list.Items, c.wrapError("listing Pods", err)
}

func (c *cluster) List(ctx context.Context, wanted map[string]string) ([]engine.Container, error) {
	found, err := c.listPods(ctx, wanted)
	containers := make([]engine.Container, len(found))
	for i := range found {
		containers[i] = describe(&found[i])
	}
	return containers, err
}

// Remove forces the deletion if the node does not confirm it. The Pod of a dead node would keep its name for good. If
// that node returns, it kills what is left.
func (c *cluster) Remove(ctx context.Context, container engine.Container) error {
	graceful, cancel := context.WithTimeout(ctx, engine.StopGrace+nodeSlack)
	defer cancel()
	err := c.delete(graceful, pods, container.Name, types.UID(container.ID), nil)
	if err != nil && graceful.Err() != nil && ctx.Err() == nil {
		return c.delete(ctx, pods, container.Name, types.UID(container.ID), atOnce)
	}
	return err
}
