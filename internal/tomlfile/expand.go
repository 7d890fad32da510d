package tomlfile

// Expand returns the entry with ${VAR} and ${VAR:-default} filled into its string, or into each string in its list.
func (e Entry) Expand(lookup func(string) (string, bool)) (Entry, error) {
	return e.rewrite(func(text string) (string, error) { return expandText(text, lookup) })
}

// ExpandSecret is [Entry.Expand] for a credential, in which whatever is not a well-formed variable stays as typed.
func (e Entry) ExpandSecret(lookup func(string) (string, bool)) (Entry, error) {
	return e.rewrite(func(text string) (string, error) { return expandSecret(text, lookup) })
}

func (e Entry) rewrite(change func(string) (string, error)) (Entry, error) {
	value, err := rewritten(e.Value(), change)
	if err != nil {
		return e, e.Errorf("in %s, %w", e.Key, err)
	}
	e.expanded = value
	return e, nil
}

func rewritten(value any, change func(string) (string, error)) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			if list[i], err = rewritten(item, change); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return value, nil
}
