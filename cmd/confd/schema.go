package main

import (
	"os"

	"github.com/confd/confd/internal/schema"
	"github.com/confd/confd/internal/settings"
	"github.com/confd/confd/resource"
)

// schema prints the JSON Schema that the command's word names.
func (a *app) schema() error {
	if a.Args[0] == "config" {
		return schema.Write(os.Stdout, "confd.toml", settings.Schema())
	}
	return schema.Write(os.Stdout, "confd resource", resource.Schema(settings.SourceSchema("A store that this resource reads instead of all other stores.")))
}
