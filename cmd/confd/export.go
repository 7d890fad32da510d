package main

import (
	"context"
	"fmt"
	"os"
	"path"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/file"
	"github.com/confd/confd/internal/redact"
	"github.com/confd/confd/memkv"
)

// export prints the keys as a values file. They keep -prefix, so that the same flags find them in the file.
func (a *app) export(under []string) error {
	for i := range under {
		under[i] = path.Join("/", a.Prefix, under[i])
	}
	a.Prefix = ""
	reading, err := a.readKeys(context.Background(), under)
	if err != nil {
		return err
	}
	head := []string{fmt.Sprintf("From confd keys -export. Keys: %d. With -values, so secrets are as in the store.", reading.Keys.Len())}
	keys, notes := reading.Keys, map[string]string{}
	if !a.Values {
		changes := a.withoutSecrets(reading)
		keys = keys.Apply(changes...)
		for _, c := range changes {
			notes[c.Key] = "replaced"
		}
		head = []string{fmt.Sprintf("From confd keys -export. Keys: %d. Values replaced: %d.", keys.Len(), len(changes))}
		if len(changes) > 0 {
			head = append(head, "What may be a secret is now "+redact.Placeholder+", 0 or false. Add -values for the real values.")
		}
	}
	text, err := file.Encode(keys, head, notes)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}

// withoutSecrets returns the changes that take from r all that may be a secret.
func (a *app) withoutSecrets(r backends.Reading) (changes []memkv.Change) {
	unknown := map[string]bool{}
	for _, src := range a.Sources {
		unknown[src.Name] = src.Kind().UnknownSecrecy()
	}
	for key, value := range r.Keys.Prefixed("") {
		secret := r.Secret(key) || unknown[origins(r, key)[0]] || redact.Sensitive(key)
		// A secret that equals its placeholder is marked too, or the missing mark would give it away.
		if replaced := redact.Replace(value, secret); replaced != value || secret && value != "" {
			changes = append(changes, memkv.Change{Key: key, Value: replaced})
		}
	}
	return changes
}
