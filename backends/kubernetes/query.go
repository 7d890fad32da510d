package kubernetes

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/confd/confd/backends"
)

// These are the folders at the root. The first two are also the names of their resources.
const (
	configMaps = "configmaps"
	secrets    = "secrets"
	services   = "services"
	records    = "confd"
)

const (
	endpointSlices = "endpointslices"
	serviceLabel   = "kubernetes.io/service-name"
)

// query is what one list and one watch ask for.
type query struct {
	folder string
	// name is empty for all of the folder. For a record, it is the whole key.
	name string
}

// queriesOf returns those that prefix needs.
func queriesOf(prefix string) ([]query, error) {
	folder, rest, _ := strings.Cut(prefix[1:], "/")
	name, _, _ := strings.Cut(rest, "/")
	switch {
	case folder == "":
		return []query{{folder: configMaps}, {folder: secrets}, {folder: services}}, nil
	case folder == records && name != "":
		return []query{{records, prefix}}, nil
	case folder != configMaps && folder != secrets && folder != services:
		return nil, backends.Mark(backends.ErrOutOfRange, fmt.Errorf("it has no %s, since its keys begin with /configmaps, /secrets or /services; correct the resource's keys", prefix))
	case name != "" && len(validation.IsDNS1123Subdomain(name)) > 0, folder == services && len(name) > validation.LabelValueMaxLength:
		return nil, backends.Mark(backends.ErrOutOfRange, fmt.Errorf("none of its %s can have the name %q; correct the resource's keys", folder, name))
	}
	return []query{{folder, name}}, nil
}

// whole returns the query for all of q's folder.
func (q query) whole() query { return query{folder: q.folder} }

// request returns the list or the watch of q, among the objects that the user's selector allows.
func (q query) request(verb, selector string) request {
	r := request{verb: verb, resource: q.folder, name: q.name, params: url.Values{}}
	labels := []string{selector}
	switch {
	case q.folder == configMaps:
		labels = append(labels, "!"+recordLabel)
	case q.folder == records:
		r.resource, r.name, labels = configMaps, recordName(q.name), []string{recordLabel}
	case q.folder == services && q.name == "":
		r.resource, labels = endpointSlices, append(labels, serviceLabel)
	case q.folder == services:
		r.resource, r.name, labels = endpointSlices, "", append(labels, serviceLabel+"="+q.name)
	}
	r.params.Set("labelSelector", strings.Join(slices.DeleteFunc(labels, func(s string) bool { return s == "" }), ","))
	if r.name != "" { // which is what a Role with resourceNames allows
		r.params.Set("fieldSelector", "metadata.name="+r.name)
	}
	return r
}
