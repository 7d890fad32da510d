package redis

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/confd/confd/backends"
	"github.com/confd/confd/backends/internal/connect"
	"github.com/confd/confd/internal/keypath"
)

// swapTries bounds how often writes that leave a key's value as it was may send a swap back to its start.
const swapTries = 20

func (b *backend) Get(ctx context.Context, key string) (item backends.Item, err error) {
	err = b.onMasters(ctx, key, func(s *session, name string) error {
		_, replies, err := s.onOwner(ctx, key, command{"GET", name})
		if err == nil {
			item = replies[0].versioned(key)
			_, err = s.verify(ctx)
		}
		return err
	})
	return item, err
}

func (b *backend) List(ctx context.Context, folder string, values bool) (items []backends.Item, err error) {
	err = b.onMasters(ctx, keypath.Folder(folder), func(s *session, stem string) error {
		// SCAN ignores the rules on keys.
		if _, _, err := s.onOwner(ctx, keypath.Folder(folder), command{"GET", stem}); err != nil {
			return err
		}
		for _, sv := range s.servers {
			some, err := s.items(ctx, sv, folder, stem, values)
			if err != nil {
				return err
			}
			items = append(items, some...)
		}
		_, err := s.verify(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(items, func(a, b backends.Item) int { return strings.Compare(a.Key, b.Key) })
	return items, nil
}

func (b *backend) Swap(ctx context.Context, key, version string, value []byte) (string, error) {
	err := b.onMasters(ctx, key, func(s *session, name string) error {
		write := command{"DEL", name}
		if value != nil {
			write = command{"SET", name, value}
		}
		return s.swap(ctx, key, name, version, write)
	})
	if err != nil || value == nil {
		return "", err
	}
	return versionOf(value), nil
}

// onMasters calls act once, with a session that has no replica and with Redis's name for key.
func (b *backend) onMasters(ctx context.Context, key string, act func(s *session, name string) error) error {
	name := b.name(key)
	if b.Key(stringName(name)) != key {
		return fmt.Errorf("the key %q contains the -separator, so it could collide with another Redis key; change the key or -separator", key)
	}
	s, err := b.connect(backends.Fresh(ctx))
	if err == nil {
		defer s.close()
		err = act(s, name)
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// onOwner sends commands about key to each server until one holds it. Any refusal is an error.
func (s *session) onOwner(ctx context.Context, key string, commands ...command) (*server, []reply, error) {
	for _, sv := range s.servers {
		replies, err := sv.pipeline(ctx, commands...)
		if err != nil {
			return nil, nil, err
		}
		if !replies[0].refusal.is("MOVED") {
			return sv, replies, s.firstRefusal(sv, key, replies)
		}
	}
	return nil, nil, s.servers[0].blame(errMoving)
}

func (s *session) firstRefusal(sv *server, key string, replies []reply) error {
	for _, r := range replies {
		if r.refusal.is("NOPERM", "EXECABORT Transaction discarded because of: NOPERM") {
			return s.lacks(sv, r.refusal.command, path.Dir(key))
		} else if r.refusal != nil {
			return sv.blame(r.refusal)
		}
	}
	return nil
}

func (s *session) lacks(sv *server, verb, folder string) error {
	return sv.blame(connect.Refusal("permission denied for %s; grant the user +%s and ~%s, or change -username",
		verb, strings.ToLower(verb), startingWith(s.name(keypath.Folder(folder)))))
}

func (s *session) swap(ctx context.Context, key, name, version string, write command) error {
	for range swapTries {
		sv, replies, err := s.onOwner(ctx, key, command{"WATCH", name}, command{"GET", name})
		if err != nil {
			return err
		}
		if replies[1].versioned(key).Version != version {
			return backends.ErrConflict
		}
		// MULTI goes ahead: behind one that is refused, the write would be made with no condition.
		if _, err := sv.do(ctx, "MULTI"); err != nil {
			return err
		}
		if replies, err = sv.pipeline(ctx, write, command{"EXEC"}); err != nil {
			return err
		}
		// EXEC gives nil if the key was written meanwhile, and has then done nothing.
		if err := s.firstRefusal(sv, key, replies); err != nil || replies[1].value != nil {
			return err
		}
	}
	return s.servers[0].blame(errors.New("another client keeps writing the same value to the key"))
}

// items returns what sv holds under stem.
func (s *session) items(ctx context.Context, sv *server, folder, stem string, values bool) (items []backends.Item, err error) {
	names, err := sv.scan(ctx, stems{stem})
	if err != nil {
		return nil, err
	}
	if !values {
		for _, name := range names {
			items = append(items, backends.Item{Key: s.Key(stringName(name))})
		}
		return items, nil
	}
	found, err := sv.strings(ctx, names)
	for i, it := range found {
		switch it.kind {
		case denied:
			return nil, s.lacks(sv, "GET", folder)
		case text:
			items = append(items, reply{value: it.value}.versioned(s.Key(stringName(names[i]))))
		}
	}
	return items, err
}

// versioned returns key as this reply to GET has it.
func (r reply) versioned(key string) backends.Item {
	value, exists := r.value.(string)
	if !exists {
		return backends.Item{Key: key}
	}
	item := backends.Item{Key: key, Value: []byte(value)}
	item.Version = versionOf(item.Value)
	return item
}

func versionOf(value []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(value)) }
