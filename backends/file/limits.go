package file

import "errors"

// The limits are such that any one file loads in 2 GB of address space.
const (
	maxFileSize = 64 << 20
	// maxTOMLSize is lower because the TOML parser takes far more for each byte.
	maxTOMLSize = 16 << 20
	maxValues   = 2_250_000
	// bytesPerValue of a file's text count as one value, since both draw on the same memory.
	bytesPerValue = 40
	// maxKeyBytes stops a small file, deeply nested under long names, from filling memory.
	maxKeyBytes = 64 << 20
)

const (
	tooMuchTOML  = "the file is larger than the limit of 16 MiB for TOML; split it, or write it as JSON"
	tooManyMarks = "the file exceeds the limit of 2.25 million values, counting its punctuation and size; split it, or write it as JSON"
)

var (
	errTooLarge    = errors.New("the file is larger than the limit of 64 MiB")
	errTooMany     = errors.New("the file exceeds the limit of 2.25 million values, counting one for each 40 bytes too; split it")
	errKeysTooLong = errors.New("the full paths of the keys exceed the limit of 64 MiB; nest less deeply, or use shorter names")
)

// spend counts a value, which may be a list or a map, and its key against the limits.
func (d *document) spend(key string) error {
	if d.values++; d.values > maxValues {
		return errTooMany
	}
	if d.keyBytes += len(key); d.keyBytes > maxKeyBytes {
		return errKeysTooLong
	}
	return nil
}

// overweightTOML is [yamlfile.Weigh] for TOML, whose parser takes about as much for a key as YAML's for ten nodes.
func overweightTOML(text []byte, limit int) int {
	weight := 0
	for at, c := range text {
		switch c {
		case '=', '[', '{':
			weight += 10
		case ',':
			weight += 3
		}
		if weight > limit {
			return at
		}
	}
	return -1
}
