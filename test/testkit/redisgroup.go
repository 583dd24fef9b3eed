package testkit

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"
)

// The passwords of a [RedisGroup]'s servers and sentinels, and the sentinels' name for the master.
const (
	RedisPassword    = "hunter2@redis"
	SentinelPassword = "hunter2@sentinel"
	RedisMaster      = "main"
)

// RedisGroup is private Redis servers that work together. Kill ends them.
type RedisGroup struct {
	Dir string // for their files
	// TLS, unless nil, makes them speak only TLS, and ask for a client certificate.
	TLS *Certificates

	Servers, Sentinels []*Redis
}

// StartServer adds a server, with any further lines of redis.conf.
func (g *RedisGroup) StartServer(settings string) error {
	return g.start(&g.Servers, fmt.Sprintf("save \"\"\nrequirepass %s\nmasterauth %[1]s\nrepl-diskless-sync-delay 0\n%s", RedisPassword, settings))
}

// StartCluster starts three masters that share the slots. It needs Redis 7.
func (g *RedisGroup) StartCluster() error {
	const masters, slots = 3, 16384
	var firstBus int
	for i := range masters {
		bus := FreePort()
		if i == 0 {
			firstBus = bus
		}
		if err := g.StartServer(fmt.Sprintf("cluster-enabled yes\ncluster-port %d", bus)); err != nil {
			return err
		}
		_, addErr := g.ask(g.Servers[i], RedisPassword, "cluster", "addslotsrange", i*slots/masters, (i+1)*slots/masters-1)
		_, meetErr := g.ask(g.Servers[i], RedisPassword, "cluster", "meet", "127.0.0.1", g.Servers[0].Port, firstBus)
		if err := errors.Join(addErr, meetErr); err != nil {
			return err
		}
	}
	return g.await(g.Servers, RedisPassword, "cluster_state:ok", "cluster", "info")
}

// StartSentinels starts a master, which is the first server, its replica, and three sentinels.
func (g *RedisGroup) StartSentinels() error {
	if err := g.StartServer(""); err != nil {
		return err
	}
	master := g.Servers[0].Port
	if err := g.StartServer(fmt.Sprint("replicaof 127.0.0.1 ", master)); err != nil {
		return err
	}
	if err := g.await(g.Servers[:1], RedisPassword, "state=online", "info", "replication"); err != nil {
		return err
	}
	settings := fmt.Sprintf(`requirepass %s
sentinel monitor %s 127.0.0.1 %d 2
sentinel auth-pass %[2]s %[4]s
sentinel down-after-milliseconds %[2]s 2000
sentinel failover-timeout %[2]s 5000`, SentinelPassword, RedisMaster, master, RedisPassword)
	for range 3 {
		if err := g.start(&g.Sentinels, settings, "--sentinel"); err != nil {
			return err
		}
	}
	return g.await(g.Sentinels, SentinelPassword, "slaves=1,sentinels=3", "info", "sentinel")
}

// AwaitCopy waits until the master's replica has a key.
func (g *RedisGroup) AwaitCopy(key string) error {
	return g.await(g.Servers[1:], RedisPassword, "1", "exists", key)
}

// Kill ends every server and sentinel.
func (g *RedisGroup) Kill() {
	for _, r := range append(g.Sentinels, g.Servers...) {
		r.Kill()
	}
}

func (g *RedisGroup) start(into *[]*Redis, settings string, flags ...string) error {
	r := &Redis{Port: FreePort()}
	dir, err := os.MkdirTemp(g.Dir, "redis")
	if err != nil {
		return err
	}
	listen := fmt.Sprint("port ", r.Port)
	if c := g.TLS; c != nil {
		listen = fmt.Sprintf("port 0\ntls-port %d\ntls-ca-cert-file %q\ntls-cert-file %q\ntls-key-file %q\ntls-cluster yes\ntls-replication yes", r.Port, c.CA, c.Cert, c.Key)
	}
	file := filepath.Join(dir, "redis.conf")
	if err := os.WriteFile(file, fmt.Appendf(nil, "bind 127.0.0.1\ndir %q\n%s\n%s\n", dir, listen, settings), 0o600); err != nil {
		return err
	}
	r.args = append([]string{file}, flags...)
	err = r.Start()
	if r.Daemon != nil {
		*into = append(*into, r)
	}
	return err
}

// await repeats a command on each server until its answer holds the wanted text.
func (g *RedisGroup) await(servers []*Redis, password, wanted string, command ...any) error {
	for _, r := range servers {
		err := r.Await(func() error {
			answer, err := g.ask(r, password, command...)
			if err == nil && !strings.Contains(answer, wanted) {
				return fmt.Errorf("%s is not in %s", wanted, answer)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *RedisGroup) ask(r *Redis, password string, command ...any) (_ string, err error) {
	var config *tls.Config
	if g.TLS != nil {
		if config, err = g.TLS.ClientConfig(); err != nil {
			return "", err
		}
	}
	client := redis.NewClient(&redis.Options{Addr: Loopback(r.Port), Password: password, TLSConfig: config})
	defer client.Close()
	answer, err := client.Do(context.Background(), command...).Result()
	return fmt.Sprint(answer), err
}
