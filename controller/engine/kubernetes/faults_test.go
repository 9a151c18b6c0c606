package kubernetes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// cloud stands in for an API server, for the faults that a one-node cluster has no way to produce. It holds one Pod,
// whose node never confirms a deletion. Each watch ends after a second, so that the engine lists again.
type cloud struct {
	// status and warning say what the cluster reports when the Pod has a given age.
	status  func(age time.Duration) corev1.PodStatus
	warning func(age time.Duration) (reason, message string)

	mu  sync.Mutex
	pod *corev1.Pod
}

func (c *cloud) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.URL.Query().Has("watch") {
		select {
		case <-time.After(time.Second):
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	} else {
		body, _ = json.Marshal(c.answer(r))
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

func (c *cloud) answer(r *http.Request) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r.Method + " " + path.Base(r.URL.Path) {
	case "POST pods":
		_ = json.NewDecoder(r.Body).Decode(&c.pod)
		c.pod.UID, c.pod.CreationTimestamp, c.pod.Spec.NodeName = "1", metav1.Now(), "worker"
		return *c.pod
	case "GET pods":
		list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
		if c.pod != nil {
			c.pod.Status = c.status(time.Since(c.pod.CreationTimestamp.Time))
			list.Items = append(list.Items, *c.pod)
		}
		return list
	case "GET events":
		list := corev1.EventList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "EventList"}}
		if reason, message := c.warning(time.Since(c.pod.CreationTimestamp.Time)); reason != "" {
			list.Items = append(list.Items, corev1.Event{Type: corev1.EventTypeWarning, Reason: reason, Message: message, LastTimestamp: metav1.Now()})
		}
		return list
	case "DELETE box":
		var options metav1.DeleteOptions
		_ = json.NewDecoder(r.Body).Decode(&options)
		if c.pod.DeletionTimestamp = new(metav1.Now()); options.GracePeriodSeconds != nil && *options.GracePeriodSeconds == 0 {
			c.pod = nil
		}
	}
	return struct{}{}
}

func (c *cloud) connect(t *testing.T) *cluster {
	scheme := runtime.NewScheme()
	err := corev1.AddToScheme(scheme)
	client, clientErr := rest.RESTClientFor(&rest.Config{Host: "cluster.test", APIPath: "/api", Transport: c, QPS: -1, ContentConfig: rest.ContentConfig{
		GroupVersion: &corev1.SchemeGroupVersion, NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}})
	if err := errors.Join(err, clientErr); err != nil {
		t.Fatal(err)
	}
	return &cluster{rest: client, namespace: "test"}
}

func statusOf(state corev1.ContainerState) corev1.PodStatus {
	return corev1.PodStatus{StartTime: new(metav1.Now()), PodIP: "192.0.2.1", ContainerStatuses: []corev1.ContainerStatus{{Name: containerName, State: state}}}
}

var running = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}

// fault is the state of a container or an event. With neither, the node is silent.
type fault struct{ waiting, event, message string }

// until reports the fault while the Pod is younger than the first age, and runs the Pod from the second.
func (f fault) until(mended, started time.Duration) *cloud {
	return &cloud{
		status: func(age time.Duration) corev1.PodStatus {
			switch {
			case age >= started:
				return statusOf(running)
			case age >= mended || f.event != "":
				return statusOf(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}})
			case f.waiting != "":
				return statusOf(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: f.waiting, Message: f.message}})
			}
			return corev1.PodStatus{}
		},
		warning: func(age time.Duration) (string, string) {
			if age >= mended {
				return "", ""
			}
			return f.event, f.message
		},
	}
}

func create(t *testing.T, c *cloud) (took time.Duration, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	began := time.Now()
	if _, err = c.connect(t).Create(ctx, engine.Spec{Name: "box"}); (c.pod == nil) != (err != nil) {
		t.Errorf("it gave %v, and left %v", err, c.pod)
	}
	return time.Since(began), err
}

func TestAFaultThatMayPassIsWaitedForAndThenReported(t *testing.T) {
	for _, f := range []fault{
		{event: "FailedCreatePodSandBox", message: `plugin type="aws-cni" failed (add): failed to assign an IP address to container`},
		{event: "ProvisioningFailed", message: "failed to provision volume: rpc error: code = DeadlineExceeded desc = context deadline exceeded"},
		{waiting: "ErrImagePull", message: "pull QPS exceeded"},
		{waiting: "ErrImagePull", message: "unexpected status code: 429 Too Many Requests"},
		{waiting: "ImagePullBackOff", message: `Back-off pulling image "browser:1"`},
		{waiting: "CreateContainerConfigError", message: "failed to sync secret cache: timed out waiting for the condition"},
		{message: "the node worker has not taken it up"},
	} {
		synctest.Test(t, func(t *testing.T) {
			// A slow pull follows, which is no fault.
			if _, err := create(t, f.until(20*time.Second, retryPatience+10*time.Second)); err != nil {
				t.Errorf("when %v passes: %v", f, err)
			}
			took, err := create(t, f.until(time.Hour, time.Hour))
			if err == nil || !strings.Contains(err.Error(), f.message) || strings.Contains(err.Error(), "sandbox.browser.") || took > retryPatience+time.Minute {
				t.Errorf("when %v lasts, after %s: %v", f, took, err)
			}
		})
	}
}

func TestAFaultThatWillStayIsReportedWithoutPatience(t *testing.T) {
	for f, advice := range map[fault]string{
		{event: "FailedCreatePodSandBox", message: `no runtime for "runsc" is configured`}:                             "runsc",
		{event: "ProvisioningFailed", message: `storageclass.storage.k8s.io "fast" not found`}:                         "storageClass",
		{waiting: "ErrImagePull", message: "registry.example/browser:1: not found"}:                                    "push it",
		{waiting: "ImagePullBackOff", message: `Back-off pulling image "browser:1": ErrImagePull: pull access denied`}: "imagePullSecrets",
	} {
		synctest.Test(t, func(t *testing.T) {
			if took, err := create(t, f.until(time.Hour, time.Hour)); err == nil || !strings.Contains(err.Error(), advice) || took > time.Minute {
				t.Errorf("%v, after %s: %v", f, took, err)
			}
		})
	}
}

func TestThePodOfADeadNodeGetsItsGraceAndThenLosesItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		server := fault{}.until(0, 0)
		c := server.connect(t)
		box, err := c.Create(ctx, engine.Spec{Name: "box"})
		if err != nil {
			t.Fatal(err)
		}
		began, removed := time.Now(), make(chan error, 1)
		go func() { removed <- c.Remove(ctx, box) }()
		if ended, err := c.Wait(ctx, box, engine.Exited); err != nil || ended.Exit.Code != engine.NoExitCode || time.Since(began) >= engine.StopGrace {
			t.Errorf("Wait gave %+v, %v after %s", ended, err, time.Since(began))
		}
		if err := <-removed; err != nil || server.pod != nil || time.Since(began) < engine.StopGrace {
			t.Errorf("Remove gave %v after %s", err, time.Since(began))
		}
	})
}
