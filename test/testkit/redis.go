package testkit

import "strconv"

// Redis is a private Redis server that keeps nothing on disk.
type Redis struct {
	Port int
	*Daemon
	args []string // in place of the usual ones
}

// NewRedis starts the server that scripts/redis finds or installs. Kill ends it.
func NewRedis() (*Redis, error) {
	r := &Redis{Port: FreePort()}
	return r, r.Start()
}

// URL names its first database.
func (r *Redis) URL() string { return "redis://" + Loopback(r.Port) + "/0" }

// Start brings a killed server back, empty.
func (r *Redis) Start() error {
	server, err := Locate("redis")
	if err != nil {
		return err
	}
	if r.args == nil {
		r.args = []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(r.Port), "--save", ""}
	}
	if r.Daemon, err = StartDaemon(nil, nil, append([]string{server}, r.args...)...); err != nil {
		return err
	}
	return r.Await(Reachable(r.Port))
}
