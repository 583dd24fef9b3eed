// Package testkit has what tests and benchmarks need to run real programs on loopback.
package testkit

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Locate runs a script in scripts/ that prints where a program is, after installing it if need be.
func Locate(script string) (string, error) {
	_, file, _, _ := runtime.Caller(0)
	cmd := exec.Command(filepath.Join(filepath.Dir(file), "..", "..", "scripts", script))
	cmd.Stderr = os.Stderr
	path, err := cmd.Output()
	return strings.TrimSpace(string(path)), err
}

// Daemon is a server that cannot outlive this program, even after a panic or a time-out.
type Daemon struct {
	lifeline io.Closer
	exited   chan struct{}
}

// leash runs a command, and kills its process group when it ends or when standard input closes.
const leash = `exec 3<&0; ("$@" </dev/null; kill -KILL -$$) & read _ <&3; kill -KILL -$$`

// StartDaemon runs a command in a process group of its own.
func StartDaemon(env []string, output io.Writer, command ...string) (*Daemon, error) {
	cmd := exec.Command("sh", append([]string{"-c", leash, "sh"}, command...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d := &Daemon{lifeline: lifeline, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the leash always ends by a signal
		close(d.exited)
	}()
	return d, nil
}

// Exited is closed when the daemon has ended.
func (d *Daemon) Exited() <-chan struct{} { return d.exited }

// Kill ends the daemon and its children at once.
func (d *Daemon) Kill() {
	d.lifeline.Close()
	<-d.exited
}

// Await tries probe until it succeeds, the daemon ends or two minutes have passed.
func (d *Daemon) Await(probe func() error) error {
	deadline := time.After(2 * time.Minute)
	for {
		err := probe()
		if err == nil {
			return nil
		}
		select {
		case <-d.exited:
			return fmt.Errorf("it exited before it was ready: %w", err)
		case <-deadline:
			return fmt.Errorf("it did not become ready: %w", err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Reachable returns a probe that succeeds once the port takes connections.
func Reachable(port int) func() error { return ReachableAt(Loopback(port)) }

// ReachableAt is [Reachable] for a host and port.
func ReachableAt(address string) func() error {
	return func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	}
}

// Answers fails unless a GET of the URL gets 200.
func Answers(url string) error {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, text)
	}
	return nil
}

// Loopback is a port's address.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

var nextPort atomic.Int32

// FreePort returns a port for a server that must be told one. It lies below the
// range that the system hands to connections, so it stays free across a restart.
func FreePort() int {
	const first, ports = 10000, 20000
	for {
		port := first + (os.Getpid()*211+int(nextPort.Add(1)))%ports
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			listener.Close()
			return port
		}
	}
}
