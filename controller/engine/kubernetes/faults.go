package kubernetes

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// Kubernetes retries every fault of a start for ever. A caller who waits for a browser is told at once of one that
// will stay, and of one that may pass only when it has not.

const (
	// retryPatience is how long the cluster gets for a fault that may pass. It covers several of the kubelet's retries.
	retryPatience = 2 * time.Minute
	// A Pod is made before the Secret that it owns. One that lacks it for longer lost its controller in between.
	secretTimeout = 30 * time.Second
	// failedBinding is the one fault whose event is not a warning.
	failedBinding = "FailedBinding"

	seccompAdvice = "Install ours on every node (kubectl apply -k deploy/kubernetes/seccomp). Where that cannot be done, set " +
		`sandbox.browser.kubernetes.seccompProfile to "RuntimeDefault" and sandbox.browser.chromiumSandbox to false, ` +
		"which leaves the Pod, with whichever filter its runtime has, as the only barrier round a hostile page"
)

var (
	// busy matches how a kubelet, a registry, a runtime or a storage driver says that it was slow or overloaded.
	busy = regexp.MustCompile(`(?i)QPS exceeded|too ?many ?requests|rate exceeded|timed out|[ /]timeout\b|deadline ?exceeded|connection reset|unexpected EOF|` +
		`internal server error|bad gateway|service unavailable|code = (Aborted|Canceled|Unavailable)|failed to reserve container name`)
	// Before Kubernetes 1.32, the pause between two pulls does not say why the last one failed.
	bareBackOff = regexp.MustCompile(`^Back-off pulling image "[^"]*"$`)
	// Every other failure to make a Pod's namespaces is the network's, and clouds hand out addresses late.
	wrongRuntime = regexp.MustCompile(`no runtime for|RuntimeHandler|seccomp`)
)

func mayPass(waiting *corev1.ContainerStateWaiting) bool {
	return busy.MatchString(waiting.Message) || bareBackOff.MatchString(waiting.Message)
}

// cannotStart gives the cluster's reason for a Pod whose container has not run and, as things are, will not.
func cannotStart(pod *corev1.Pod) error {
	state := containerState(pod)
	if state.Terminated != nil {
		return nil
	}
	if pod.Status.Phase == corev1.PodFailed {
		return fmt.Errorf("the node gave up the Pod %s (%s): %s", pod.Name, pod.Status.Reason, pod.Status.Message)
	}
	for _, condition := range pod.Status.Conditions {
		// A new claim takes a moment to bind, and says in its own events if it cannot.
		awaitsClaim := strings.Contains(strings.ToLower(condition.Message), "persistentvolumeclaim")
		preempts := pod.Status.NominatedNodeName != ""
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable && !awaitsClaim && !preempts {
			return fmt.Errorf("the Pod %s cannot be scheduled: %s See nodeSelector and tolerations under sandbox.browser.kubernetes", pod.Name, condition.Message)
		}
	}
	if state.Waiting == nil || mayPass(state.Waiting) {
		return nil
	}
	switch reason, message := state.Waiting.Reason, state.Waiting.Message; reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return fmt.Errorf("%w: the node cannot pull %s: %s; push it to a registry that the cluster reaches, and set sandbox.browser.image and, if needed, sandbox.browser.kubernetes.imagePullSecrets",
			engine.ErrImageMissing, browserOf(pod).Image, message)
	case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
		if strings.Contains(message, secretName(pod)) && time.Since(pod.CreationTimestamp.Time) < secretTimeout {
			return nil
		}
		if strings.Contains(message, "seccomp") {
			return fmt.Errorf("the node %s lacks the sandbox's seccomp profile: %s. %s", pod.Spec.NodeName, message, seccompAdvice)
		}
		return fmt.Errorf("the Pod %s cannot start (%s): %s", pod.Name, reason, message)
	}
	return nil
}

// holdUp gives the fault, of those that may pass, that now keeps a Pod from starting.
func holdUp(pod *corev1.Pod) error {
	switch waiting := containerState(pod).Waiting; {
	case waiting != nil && mayPass(waiting):
		return fmt.Errorf("the node %s keeps trying (%s): %s", pod.Spec.NodeName, waiting.Reason, waiting.Message)
	case pod.Spec.NodeName != "" && pod.Status.StartTime == nil:
		return fmt.Errorf("the node %s has not taken it up; see `kubectl describe node %[1]s`", pod.Spec.NodeName)
	}
	return nil
}

// fatalWarning gives the reason of an event that ends the start of a Pod that was made at this time.
func fatalWarning(event *corev1.Event, created time.Time) error {
	age, name := event.LastTimestamp.Sub(created), event.InvolvedObject.Name
	switch lasts := age >= retryPatience; {
	case age < -claimHeadStart:
		return nil // A claim outlives Pods, and so do the events of a fault that has since been mended.
	case event.Reason == "FailedCreatePodSandBox" && (lasts || wrongRuntime.MatchString(event.Message)):
		return fmt.Errorf("the node cannot make the Pod %s: %s", name, event.Message)
	case event.Reason != "ProvisioningFailed" && event.Reason != failedBinding:
		return nil
	case !busy.MatchString(event.Message):
		return fmt.Errorf("the claim %s for persist gets no volume: %s; set sandbox.browser.kubernetes.storageClass", name, event.Message)
	case lasts:
		return fmt.Errorf("the claim %s for persist has no volume after %s, and the cluster keeps trying: %s", name, retryPatience, event.Message)
	}
	return nil
}
