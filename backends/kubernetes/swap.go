package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
)

// Each key of a rollout is a ConfigMap, named by the key's hash.
const (
	// recordLabel keeps it from all resources. With a number, it is also the label that has the hash of the key's folder of that depth.
	recordLabel = "confd-rollout"
	// keyNote is the annotation with the key, and recordField the entry of binaryData with the value.
	keyNote     = "confd-key"
	recordField = "value"

	onlyMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json"
)

type record struct {
	Metadata struct {
		metadata
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	BinaryData map[string][]byte `json:"binaryData"`
}

func recordName(key string) string { return recordLabel + "-" + hash(key) }

func folderLabel(folder string) string {
	return recordLabel + "-" + strconv.Itoa(strings.Count(folder, "/"))
}

func newRecord(key string, value []byte) (r record) {
	r.Metadata.Name, r.Metadata.Labels = recordName(key), map[string]string{recordLabel: "true"}
	for folder := path.Dir(key); folder != "/"; folder = path.Dir(folder) {
		r.Metadata.Labels[folderLabel(folder)] = hash(folder)
	}
	r.Metadata.Annotations, r.BinaryData = map[string]string{keyNote: key}, map[string][]byte{recordField: value}
	return r
}

// version holds the value's hash, since a cluster that was wiped or restored gives its numbers again.
func (r record) version() string {
	if r.Metadata.ResourceVersion == "" {
		return ""
	}
	return r.Metadata.ResourceVersion + "-" + hash(string(r.BinaryData[recordField]))
}

func (b *backend) checkKey(key string) error {
	if !strings.HasPrefix(key, "/"+records+"/") {
		return b.blame(connect.Refusal("it keeps rollouts only below /%s, and not at %s; change path in [rollout]", records, key))
	}
	return nil
}

// fetch returns the zero record for a key that does not exist.
func (b *backend) fetch(ctx context.Context, key string) (r record, err error) {
	if err := b.checkKey(key); err != nil {
		return record{}, err
	}
	_, err = b.call(ctx, request{verb: "get", resource: configMaps, name: recordName(key)}, &r)
	switch {
	case isAbsent(err):
		return record{}, nil
	case err == nil && r.Metadata.ResourceVersion == "":
		err = b.blame(errNotKubernetes)
	}
	return r, err
}

func (b *backend) Get(ctx context.Context, key string) (backends.Item, error) {
	r, err := b.fetch(ctx, key)
	if err != nil {
		return backends.Item{}, err
	}
	return backends.Item{Key: key, Value: r.BinaryData[recordField], Version: r.version()}, nil
}

func (b *backend) List(ctx context.Context, folder string, values bool) (items []backends.Item, err error) {
	if err := b.checkKey(folder); err != nil {
		return nil, err
	}
	r := request{verb: "list", resource: configMaps, params: url.Values{"labelSelector": {fmt.Sprintf("%s=%s", folderLabel(folder), hash(folder))}}}
	if !values {
		r.accept = onlyMetadata
	}
	_, _, err = list(ctx, b.api, r, func(r record) error {
		item := backends.Item{Key: r.Metadata.Annotations[keyNote]}
		if values {
			item.Value, item.Version = r.BinaryData[recordField], r.version()
		}
		if recordName(item.Key) == r.Metadata.Name { // else it is somebody's copy
			items = append(items, item)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(items, func(a, b backends.Item) int { return cmp.Compare(a.Key, b.Key) })
	return items, nil
}

// Swap reads first. That compares the value's hash, and replaces a dead connection, which a write must not be repeated for.
func (b *backend) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	old, err := b.fetch(ctx, key)
	switch {
	case err != nil:
		return "", err
	case old.version() != version:
		return "", backends.ErrConflict
	case version == "" && value == nil:
		return "", nil
	}
	next := newRecord(key, value)
	next.Metadata.UID, next.Metadata.ResourceVersion = old.Metadata.UID, old.Metadata.ResourceVersion
	r := request{verb: "update", resource: configMaps, name: next.Metadata.Name, body: next}
	if version == "" {
		r.verb, r.name = "create", ""
	} else if value == nil {
		r.verb, r.body = "delete", map[string]any{"preconditions": map[string]string{"uid": old.Metadata.UID, "resourceVersion": old.Metadata.ResourceVersion}}
	}
	var written record
	switch _, err = b.call(ctx, r, &written); {
	case hasCode(err, http.StatusConflict), version != "" && isAbsent(err):
		return "", backends.ErrConflict
	case err != nil || value == nil:
		return "", err
	}
	return written.version(), nil
}
