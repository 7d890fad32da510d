package testserver

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// RedisOptions says how to run Redis. The zero value is a default server that saves only when told to.
type RedisOptions struct {
	// CA, if set, turns on TLS and demands a certificate from clients.
	CA *CA
	// Host, if set, is the only name in the server's certificate.
	Host string
	// Password is the default user's.
	Password string
	// Flags are added to the command line.
	Flags []string
}

// Redis is a server or a Sentinel. Its Process is the one started last.
type Redis struct {
	*Process
	// Addr is the "host:port" for clients, and Port its port.
	Addr, Port string

	t       testing.TB
	args    []string
	dump    string
	options redis.Options
}

// StartRedis starts a server and waits until it serves.
func StartRedis(t testing.TB, o RedisOptions) *Redis {
	t.Helper()
	return startRedis(t, o, "save \"\"\nrepl-diskless-sync-delay 0\n")
}

// StartRedisSentinel starts a Sentinel that knows master by this name, and is its own quorum.
func StartRedisSentinel(t testing.TB, name string, master *Redis, o RedisOptions) *Redis {
	t.Helper()
	o.Flags = append([]string{"--sentinel"}, o.Flags...)
	return startRedis(t, o, fmt.Sprintf("sentinel monitor %s 127.0.0.1 %s 1\n", name, master.Port))
}

func startRedis(t testing.TB, o RedisOptions, config string) *Redis {
	t.Helper()
	dir, port := t.TempDir(), Port(t)
	file := filepath.Join(dir, "redis.conf")
	check(t, os.WriteFile(file, []byte(config), 0o600))
	r := &Redis{t: t, Addr: loopback(port), Port: strconv.Itoa(port), dump: filepath.Join(dir, "dump.rdb")}
	r.options = redis.Options{Addr: r.Addr, Password: o.Password, Protocol: 2, MaxRetries: -1, ReadTimeout: Patience}
	r.args = []string{file, "--bind", "127.0.0.1", "--port", r.Port, "--dir", dir}
	if o.Password != "" {
		r.args = append(r.args, "--requirepass", o.Password)
	}
	if o.CA != nil {
		cert := o.CA.Issue("redis", strings.Fields(o.Host)...)
		r.options.TLSConfig = o.CA.Config("root")
		r.options.TLSConfig.ServerName = o.Host
		r.args = append(r.args, "--port", "0", "--tls-port", r.Port, "--tls-ca-cert-file", o.CA.File,
			"--tls-cert-file", cert.CertFile, "--tls-key-file", cert.KeyFile, "--tls-replication", "yes", "--tls-cluster", "yes")
	}
	r.args = append(r.args, o.Flags...)
	r.Start()
	return r
}

// StartRedisClusterNode starts a member of no cluster yet, and returns its port for other members.
func StartRedisClusterNode(t testing.TB, o RedisOptions) (r *Redis, bus string) {
	t.Helper()
	bus = strconv.Itoa(Port(t))
	o.Flags = append([]string{"--cluster-enabled", "yes", "--cluster-port", bus}, o.Flags...)
	return StartRedis(t, o), bus
}

// StartRedisCluster starts masters that share the slots evenly, and waits until all serve.
func StartRedisCluster(t testing.TB, size int, o RedisOptions) []*Redis {
	t.Helper()
	const slots = 16384
	masters := make([]*Redis, size)
	for i := range masters {
		r, bus := StartRedisClusterNode(t, o)
		r.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		r.Do("CLUSTER", "ADDSLOTSRANGE", slots*i/size, slots*(i+1)/size-1)
		for _, other := range masters[:i] {
			other.Do("CLUSTER", "MEET", "127.0.0.1", r.Port, bus)
		}
		masters[i] = r
	}
	for _, r := range masters {
		r.AwaitReply("cluster_state:ok", "CLUSTER", "INFO")
	}
	return masters
}

// Launch starts a server that was stopped or killed, with more flags, and waits only until it listens.
func (r *Redis) Launch(flags ...string) {
	r.t.Helper()
	r.Process = Start(r.t, Program(r.t, "redis-server"), append(r.args, flags...)...)
	r.Await(func() error {
		c, err := net.Dial("tcp", r.Addr)
		if err == nil {
			c.Close()
		}
		return err
	})
}

// Start starts a server that was stopped or killed, with what it last saved, and waits until it serves.
func (r *Redis) Start() {
	r.t.Helper()
	r.Launch()
	r.AwaitReply("PONG", "PING")
}

// Wipe restarts the server with no data.
func (r *Redis) Wipe() {
	r.t.Helper()
	r.Kill()
	check(r.t, os.RemoveAll(r.dump))
	r.Start()
}

// Backup saves the data. Calling restore restarts the server from what it last saved.
func (r *Redis) Backup() (restore func()) {
	r.t.Helper()
	r.Do("SAVE")
	return func() {
		r.t.Helper()
		r.Kill()
		r.Start()
	}
}

// Try runs commands on one new connection, and returns the last one's reply.
func (r *Redis) Try(commands ...[]any) (reply any, err error) {
	client := redis.NewClient(&r.options)
	defer client.Close()
	conn := client.Conn()
	defer conn.Close()
	for _, args := range commands {
		if reply, err = conn.Do(context.Background(), args...).Result(); err != nil {
			break
		}
	}
	return reply, err
}

// Do runs a command that must succeed.
func (r *Redis) Do(args ...any) any {
	r.t.Helper()
	reply, err := r.Try(args)
	check(r.t, err)
	return reply
}

// AwaitReply repeats a command until its reply holds want.
func (r *Redis) AwaitReply(want string, args ...any) {
	r.t.Helper()
	r.Await(func() error {
		reply, err := r.Try(args)
		if err == nil && !strings.Contains(fmt.Sprint(reply), want) {
			err = fmt.Errorf("%v gives %v, without %q", args, reply, want)
		}
		return err
	})
}

// PutAll sets strings in one step.
func (r *Redis) PutAll(values map[string]string) {
	r.t.Helper()
	args := []any{"MSET"}
	for key, value := range values {
		args = append(args, key, value)
	}
	r.Do(args...)
}

// Delete removes keys in one step.
func (r *Redis) Delete(keys ...string) {
	r.t.Helper()
	args := []any{"DEL"}
	for _, key := range keys {
		args = append(args, key)
	}
	r.Do(args...)
}

// PutAcross sets strings on whichever masters of r's cluster hold them.
func (r *Redis) PutAcross(values map[string]string) {
	r.t.Helper()
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{r.Addr}, Password: r.options.Password, Protocol: 2, ReadTimeout: Patience})
	defer client.Close()
	pipe := client.Pipeline()
	for key, value := range values {
		pipe.Set(context.Background(), key, value, 0)
	}
	check(r.t, errorOf(pipe.Exec(context.Background())))
}
