package spec

import "github.com/confd/confd/internal/schema"

// Schema describes a resource file, given the schema of its table [backend].
func Schema(backend schema.Schema) schema.Schema {
	template, rollout := map[string]schema.Schema{}, map[string]schema.Schema{}
	for name, key := range templateKeys {
		template[name] = key.schema
	}
	for name, key := range rolloutKeys {
		rollout[name] = schema.Expanded(key.schema)
	}
	return schema.Table("A file in conf.d: which keys fill which template, and where the result goes.", map[string]schema.Schema{
		"template": schema.Table("The template, its keys, the file to write and the commands to run.", template, "src", "dest"),
		"rollout":  schema.Table("Makes hosts apply a change in waves, and halts it if a host fails.", rollout, "name"),
		"backend":  backend,
	}, "template")
}
