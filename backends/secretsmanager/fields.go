package secretsmanager

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/confd/confd/internal/textfile"
	"github.com/confd/confd/memkv"
)

// expand returns a secret as it is and, if it is a JSON object, each value in it too.
func expand(key, text string) []memkv.Pair {
	pairs := []memkv.Pair{{Key: key, Value: text}}
	data, err := textfile.Decode([]byte(text)) // it may have been uploaded from a file
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // numbers stay as typed
	var fields map[string]any
	if err != nil || !json.Valid(data) || decoder.Decode(&fields) != nil {
		return pairs
	}
	return flatten(pairs, key, fields)
}

func flatten(pairs []memkv.Pair, key string, value any) []memkv.Pair {
	switch v := value.(type) {
	case nil:
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			pairs = flatten(pairs, key+"/"+name, v[name])
		}
	case []any:
		for i, element := range v {
			pairs = flatten(pairs, key+"/"+strconv.Itoa(i), element)
		}
	default:
		pairs = append(pairs, memkv.Pair{Key: key, Value: fmt.Sprint(v)})
	}
	return pairs
}
