package settings

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/confd/confd/internal/schema"
)

// Schema describes the config file.
func Schema() schema.Schema {
	initial := defaults()
	keys := schemasOf(table(&initial))
	keys["source"] = schema.Schema{
		"description": "The stores to read, each in a table [[source]]. A later source overrides an earlier one, key by key.",
		"type":        "array", "items": SourceSchema("One store to read."),
	}
	return schema.Table("The settings of confd. Flags and environment variables override them.", keys)
}

// SourceSchema describes a table that names a store.
func SourceSchema(about string) schema.Schema {
	l := &loader{Settings: defaults()}
	l.table = table(&l.Settings)
	keys := schemasOf(append(l.sourceSettings(&Source{}), secretSetting(new(bool))))
	keys["backend"] = schema.Offering("The store or plugin, as confd backends lists them.", Backends()...)
	names := map[string]schema.Schema{}
	for name := range keys {
		names[name] = schema.Schema{}
	}
	// Any other key is an option of a plugin, and so is a secret that is not a boolean.
	names["secret"], keys["secret"] = keys["secret"], schema.Schema{"description": keys["secret"]["description"]}
	source := schema.Table(about, keys, "backend")
	delete(source, "additionalProperties")
	source["if"] = schema.Schema{"properties": schema.Schema{"backend": schema.Schema{"enum": Backends()}}}
	source["then"] = schema.Table(about, names)
	return source
}

func schemasOf(settings []setting) map[string]schema.Schema {
	keys := map[string]schema.Schema{}
	for _, s := range settings {
		for _, key := range s.keys() {
			keys[key] = schema.Expanded(s.schema())
		}
	}
	return keys
}

// schema describes what setEntry reads.
func (s setting) schema() (described schema.Schema) {
	about := schema.Sentence(s.help)
	switch field := s.field.(type) {
	case *string:
		if described = schema.String(about); s.words() != nil {
			described = schema.Offering(about, s.words()...)
		}
	case *[]string:
		described = schema.Strings(about)
	case *bool:
		described = schema.Bool(about)
	case *time.Duration, *interval:
		described = schema.Duration(about)
	case *slog.Level:
		described = schema.Choice(about, append(s.words(), "trace", "warn", "panic")...)
	case choice:
		described = schema.Choice(about, field.words...)
	default:
		panic(fmt.Sprintf("the setting %s has no schema for %T", s.flag, field))
	}
	if value := s.shown(); value != "" && value != "0s" {
		described["default"] = value
	}
	return described
}
