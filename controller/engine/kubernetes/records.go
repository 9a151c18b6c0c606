package kubernetes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// Each record is a ConfigMap of its own, with the record's name as its one key, so that replicas never write to the
// same object. The label and the name are a stored format.
const (
	configMaps   = "configmaps"
	recordsLabel = "sandbox-browser.records"
)

var _ engine.RecordKeeper = kubernetes{}

func recordName(owner, name string) string {
	sum := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("sandbox-browser-%x-%s", sum[:4], name)
}

func (k kubernetes) AddRecord(ctx context.Context, owner, name, text string) error {
	return k.Do(ctx, func(c *cluster) error {
		err := c.request(http.MethodPost, configMaps).Body(&corev1.ConfigMap{
			ObjectMeta: objectMeta(recordName(owner, name), map[string]string{recordsLabel: owner}, nil),
			Immutable:  new(true), Data: map[string]string{name: text},
		}).Do(ctx).Error()
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return c.wrapError("storing the record "+name, err)
	})
}

func (k kubernetes) RemoveRecord(ctx context.Context, owner, name string) error {
	return k.Do(ctx, func(c *cluster) error {
		err := c.request(http.MethodDelete, configMaps).Name(recordName(owner, name)).Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			return nil
		}
		return c.wrapError("removing the record "+name, err)
	})
}

func (k kubernetes) FollowRecords(ctx context.Context, owner string, changed func(map[string]string)) error {
	return k.Do(ctx, func(c *cluster) error {
		err := watchUntil(ctx, c, configMaps, "labelSelector", selectorOf(map[string]string{recordsLabel: owner}), func(items []*corev1.ConfigMap) bool {
			records := map[string]string{}
			for _, item := range items {
				maps.Copy(records, item.Data)
			}
			changed(records)
			return false
		})
		return c.wrapError("reading the records of "+owner, err)
	})
}
