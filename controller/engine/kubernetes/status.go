package kubernetes

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

func containerState(pod *corev1.Pod) corev1.ContainerState {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == containerName {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

func describe(pod *corev1.Pod) engine.Container {
	c := engine.Container{ID: string(pod.UID), Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations, Created: pod.CreationTimestamp.Time}
	switch {
	case exitOf(pod) != nil:
		c.State = engine.Exited
	case containerState(pod).Running != nil && pod.Status.PodIP != "":
		c.State, c.Addresses = engine.Running, map[int]string{}
		for _, port := range browserOf(pod).Ports {
			c.Addresses[int(port.ContainerPort)] = net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port.ContainerPort)))
		}
	}
	return c
}

// exitOf is nil while a Pod runs, or may yet.
func exitOf(pod *corev1.Pod) *engine.Exit {
	exit := &engine.Exit{Code: engine.NoExitCode, Reason: strings.TrimSpace(pod.Status.Reason + " " + pod.Status.Message)}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue && exit.Reason == "" {
			exit.Reason = condition.Message
		}
	}
	if ended := containerState(pod).Terminated; ended != nil {
		exit.Code, exit.OutOfMemory = int(ended.ExitCode), ended.Reason == "OOMKilled"
		exit.Reason = strings.TrimSpace(exit.Reason + " " + ended.Message)
		return exit
	}
	if err := cannotStart(pod); err != nil {
		exit.Reason = err.Error()
		return exit
	}
	// Only its node can report its end, and that may be dead.
	if pod.DeletionTimestamp != nil {
		exit.Reason = cmp.Or(exit.Reason, "its Pod was deleted")
		return exit
	}
	return nil
}
