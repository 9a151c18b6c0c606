package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

func (d *daemon) Image(ctx context.Context, ref string) (engine.Image, error) {
	details, err := d.ImageInspect(ctx, ref)
	if errdefs.IsNotFound(err) {
		return engine.Image{}, fmt.Errorf("%w: %s has no image %s", engine.ErrImageMissing, d.product(), ref)
	}
	if err != nil {
		return engine.Image{}, d.explain("inspecting the image "+ref, err)
	}
	image := engine.Image{ID: details.ID}
	image.Created, _ = time.Parse(time.RFC3339Nano, details.Created) // An image need not have a date.
	if details.Config != nil {
		image.Labels = details.Config.Labels
	}
	return image, nil
}

func (d *daemon) Secrets(ctx context.Context, c engine.Container) (map[string]string, error) {
	details, err := d.details(ctx, c.ID)
	if err != nil {
		return nil, err
	}
	names := strings.Split(details.Config.Labels[secretsLabel], ",")
	secrets := map[string]string{}
	for _, variable := range details.Config.Env {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(names, name) {
			secrets[name] = value
		}
	}
	return secrets, nil
}

func (d *daemon) Logs(ctx context.Context, c engine.Container, lines int) (string, error) {
	stream, err := d.ContainerLogs(ctx, c.ID, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: strconv.Itoa(lines)})
	if err != nil {
		return "", d.explainMissing("reading the container's log", err)
	}
	defer stream.Close()
	var log bytes.Buffer // Bounded by the log's rotation.
	if _, err := stdcopy.StdCopy(&log, &log, stream); err != nil {
		return "", d.explain("reading the container's log", err)
	}
	return string(log.Bytes()[max(0, log.Len()-engine.MaxLogBytes):]), nil
}

func (d *daemon) Memory(ctx context.Context, c engine.Container) (int64, error) {
	response, err := d.ContainerStats(ctx, c.ID, client.ContainerStatsOptions{})
	if err != nil {
		return 0, d.explainMissing("reading the container's memory use", err)
	}
	defer response.Body.Close()
	var stats container.StatsResponse
	if err := json.NewDecoder(response.Body).Decode(&stats); err != nil {
		return 0, d.explain("reading the container's memory use", err)
	}
	memory := stats.MemoryStats
	cache := cmp.Or(memory.Stats["total_inactive_file"], memory.Stats["inactive_file"]) // cgroup v1, v2
	return int64(memory.Usage - min(cache, memory.Usage)), nil
}
