package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/hopgate/hopgate/test/rabbittest"
)

// janitor cleans up when its input closes, which even SIGKILL brings about. Each line names
// the process group to kill and the folder to remove. The daemons end with their parent,
// and may write for a moment longer.
const janitor = `while read -r g f; do group=$g folder=$f; done
[ "$group" = none ] || kill -KILL "-$group" 2>/dev/null
for try in 1 2 3; do sleep 0.3; rm -rf "$folder" 2>/dev/null; done`

// supervisor runs commands so that nothing of them outlasts it.
type supervisor struct {
	dir    folder
	orders io.Writer // to the janitor
}

// supervise builds what the plan needs, and runs this program again to carry it out.
func (p plan) supervise() (err error) {
	command, err := p.commandLine()
	if err != nil {
		return err
	}
	interruptible, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(interruptible, p.timeout, fmt.Errorf("the time limit of %s is over", p.timeout))
	defer cancel()

	s, cleanUp, err := newSupervisor()
	if err != nil {
		return err
	}
	defer cleanUp()
	if err = p.build(ctx, s); err == nil {
		deadline, _ := ctx.Deadline()
		err = s.run(ctx, "", append(command, "-timeout", time.Until(deadline).String())...) // what the builds have left
	}
	if err == nil || interruptible.Err() != nil {
		return err
	}
	s.order("none", s.dir.scratch(""))
	return fmt.Errorf("%w\nthe logs are in %s", err, s.dir)
}

func (p plan) commandLine() ([]string, error) {
	self, err := os.Executable()
	command := append([]string{self}, os.Args[1:]...)
	if err != nil || !hasTarget(p.kinds, theCluster) {
		return command, err
	}
	return rabbittest.Isolated(command...)
}

func newSupervisor() (s *supervisor, cleanUp func(), err error) {
	cmd := exec.Command("sh", "-c", janitor)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of a signal to this group
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp("", "hopgate-chaos-")
	if err != nil {
		return nil, nil, err
	}
	s = &supervisor{dir: folder(dir), orders: orders}
	s.order("none", dir)
	return s, func() { orders.Close(); _ = cmd.Wait() }, os.Mkdir(s.dir.scratch(""), 0o700)
}

func (s *supervisor) order(group any, remove string) { fmt.Fprintln(s.orders, group, remove) }

// run runs a command in a process group of its own, and kills what is left of that group.
func (s *supervisor) run(ctx context.Context, dir string, command ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	cmd.Env = append(cmd.Environ(), dirVariable+"="+string(s.dir), "TMPDIR="+s.dir.scratch(""))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.order(cmd.Process.Pid, string(s.dir))
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may be empty
	s.order("none", string(s.dir))
	return errors.Join(context.Cause(ctx), err)
}
