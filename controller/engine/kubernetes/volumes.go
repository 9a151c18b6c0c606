package kubernetes

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

func claimFor(volume engine.Volume, podConfig config.Kubernetes) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: objectMeta(volume.Name, volume.Labels, volume.Annotations)}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(int64(podConfig.VolumeSize), resource.BinarySI)}
	if podConfig.StorageClass != "" {
		claim.Spec.StorageClassName = &podConfig.StorageClass
	}
	return claim
}

// ensureClaim leaves a claim that exists as it is, with the class and size that it was made with.
func (c *cluster) ensureClaim(ctx context.Context, volume engine.Volume, podConfig config.Kubernetes) (*corev1.PersistentVolumeClaim, error) {
	claim := &corev1.PersistentVolumeClaim{}
	// Asked for first, because a full quota refuses even to create what exists.
	err := c.get(claims).Name(volume.Name).Do(ctx).Into(claim)
	if apierrors.IsNotFound(err) {
		err = c.request(http.MethodPost, claims).Body(claimFor(volume, podConfig)).Do(ctx).Into(claim)
	}
	if apierrors.IsAlreadyExists(err) {
		err = c.get(claims).Name(volume.Name).Do(ctx).Into(claim)
	}
	switch {
	case err != nil:
		return nil, c.wrapError("making the claim "+volume.Name, err)
	case claim.DeletionTimestamp != nil:
		return nil, fmt.Errorf("the claim %s is being deleted; try again when it is gone", volume.Name)
	case !labels.SelectorFromSet(volume.Labels).Matches(labels.Set(claim.Labels)):
		return nil, fmt.Errorf("the claim %s exists, but was not made for this sandbox; set another sandbox.browser.containerPrefix", volume.Name)
	}
	return claim, nil
}

func (c *cluster) Volumes(ctx context.Context, wanted map[string]string) ([]engine.Volume, error) {
	var list corev1.PersistentVolumeClaimList
	err := c.get(claims).Param("labelSelector", selectorOf(wanted)).Do(ctx).Into(&list)
	volumes := make([]engine.Volume, len(list.Items))
	for i, claim := range list.Items {
		volumes[i] = engine.Volume{Name: claim.Name, Labels: claim.Labels, Annotations: claim.Annotations}
	}
	return volumes, c.wrapError("listing claims", err)
}

func (c *cluster) RemoveVolume(ctx context.Context, name string) error {
	var claim corev1.PersistentVolumeClaim
	if err := c.get(claims).Name(name).Do(ctx).Into(&claim); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return c.wrapError("reading the claim "+name, err)
	}
	// The cluster would accept the deletion, and carry it out whenever that Pod ends.
	all, err := c.listPods(ctx, nil)
	if err != nil {
		return err
	}
	for _, pod := range all {
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == name {
				return fmt.Errorf("the claim %s is in use; remove the sandbox %s first", name, pod.Name)
			}
		}
	}
	return c.delete(ctx, claims, name, claim.UID, nil)
}
