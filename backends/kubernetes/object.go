package kubernetes

import (
	"encoding/json"
	"strconv"

	"github.com/confd/confd/memkv"
)

// object has the fields that give keys, of a ConfigMap, a Secret or an EndpointSlice.
type object struct {
	Metadata metadata
	// Data is text in a ConfigMap, and base64 in a Secret.
	Data       map[string]json.RawMessage
	BinaryData map[string][]byte
	slice
}

// metadata leaves out annotations, into which kubectl apply copies a whole Secret.
type metadata struct {
	Name            string            `json:"name"`
	UID             string            `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
}

// revision returns a resourceVersion as the number that it is in every known server, or else 0.
func revision(version string) uint64 {
	n, _ := strconv.ParseUint(version, 10, 64)
	return n
}

// values returns the keys of a ConfigMap or a Secret, below root.
func (o object) values(root string, encoded bool) (pairs []memkv.Pair, err error) {
	for key, raw := range o.Data {
		var text string
		if encoded {
			var content []byte
			err = json.Unmarshal(raw, &content)
			text = string(content)
		} else {
			err = json.Unmarshal(raw, &text)
		}
		if err != nil {
			return nil, errNotKubernetes
		}
		pairs = append(pairs, memkv.Pair{Key: root + "/" + key, Value: text})
	}
	for key, content := range o.BinaryData {
		pairs = append(pairs, memkv.Pair{Key: root + "/" + key, Value: string(content)})
	}
	return pairs, nil
}
