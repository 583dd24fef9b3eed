package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/hopgate/hopgate/internal/status"
	"github.com/hopgate/hopgate/test/testkit"
)

// replica is a gateway that keeps its addresses and its files across restarts.
type replica struct {
	name, binary   string
	path           string // of its files, without an extension
	address, admin string
	log            *logPipe
	process        *exec.Cmd
}

func newReplica(name, binary string, dir folder) (r *replica, err error) {
	r = &replica{name: name, binary: binary, path: dir.scratch(name)}
	r.address, r.admin = testkit.Loopback(testkit.FreePort()), testkit.Loopback(testkit.FreePort())
	r.log, err = newLogPipe(dir.log(name))
	return r, err
}

func (r *replica) start() error {
	r.process = exec.Command(r.binary, "serve", "-c", r.path+".yaml", "--listen", r.address, "--admin", r.admin)
	r.process.Env, r.process.Stderr = append(os.Environ(), "OUTBOX="+r.path+".outbox"), r.log.input
	return r.process.Start()
}

func (r *replica) kill() {
	_ = r.process.Process.Kill() // it may have ended
	_ = r.process.Wait()
}

// terminate fails unless the gateway exits with 0, within the 45 s that the shipped deployments allow.
func (r *replica) terminate() error {
	defer time.AfterFunc(45*time.Second, func() { _ = r.process.Process.Kill() }).Stop()
	if err := errors.Join(r.process.Process.Signal(syscall.SIGTERM), r.process.Wait()); err != nil {
		return fmt.Errorf("after SIGTERM: %w", err)
	}
	return nil
}

// probes gives up soon, since the next one may find a new connection to the broker.
var probes = &http.Client{Timeout: time.Second}

func (r *replica) ask(method, path, body string, want int) error {
	request, err := http.NewRequest(method, "http://"+r.address+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := probes.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != want {
		return fmt.Errorf("%s answers %s with %s: %.300s", r.name, path, response.Status, text)
	}
	return nil
}

// ready fails unless the replica says that it takes publishes, and the broker confirms one.
func (r *replica) ready() error {
	if err := r.ask(http.MethodGet, "/readyz", "", http.StatusOK); err != nil {
		return err
	}
	return r.ask(http.MethodPost, "/publish/probe", "{}", http.StatusAccepted)
}

// healthy fails unless the replica is ready, and knows of no trouble with any subscription.
func (r *replica) healthy() error {
	if err := r.ready(); err != nil {
		return err
	}
	report, err := r.report()
	if err != nil {
		return err
	}
	if trouble := report.Broker.Fault + report.Routes.Error; trouble != "" {
		return fmt.Errorf("%s: %s", r.name, trouble)
	}
	if delayed := report.Delayed; delayed != nil && delayed.Broken != nil {
		return fmt.Errorf("%s cannot delay messages: %+v", r.name, *delayed.Broken)
	}
	for _, sub := range report.Subscriptions {
		if sub.State == status.NoConsumer || sub.State == status.Broken {
			return fmt.Errorf("%s shows %s as %s", r.name, sub.Name, sub.State)
		}
	}
	return r.ask(http.MethodGet, "/readyz?all", "", http.StatusOK)
}

// blames fails unless the replica's status names the stream as the broker's fault.
func (r *replica) blames(stream string) error {
	report, err := r.report()
	if err == nil && !strings.Contains(report.Broker.Fault, stream) {
		return fmt.Errorf("%s does not say that %s is down", r.name, stream)
	}
	return err
}

// showsBroken fails unless the replica's status names the subscription as broken.
func (r *replica) showsBroken(name string) error {
	report, err := r.report()
	for _, sub := range report.Subscriptions {
		if sub.Name == name && sub.State == status.Broken {
			return nil
		}
	}
	return errors.Join(fmt.Errorf("%s does not show %s as broken", r.name, name), err)
}

// makeNoise has the replica log about 250 KiB, with a warning for each message that no queue takes.
func (r *replica) makeNoise() error {
	patient := http.Client{Timeout: maxRecovery}
	for range 10 {
		response, err := patient.Post("http://"+r.address+"/publish/noise/batch", "", strings.NewReader(strings.Repeat("{}\n", 200)))
		if err != nil {
			return err
		}
		response.Body.Close()
	}
	return nil
}

// idle fails while a message waits in the outbox, the replica, a queue, a tier or a ladder.
func (r *replica) idle() error {
	report, err := r.report()
	if err != nil {
		return err
	}
	if box := report.Outbox; box.Messages+box.Parked > 0 {
		return fmt.Errorf("%s has %+v in its outbox", r.name, box)
	}
	if delayed := report.Delayed; delayed != nil && (delayed.Depth == nil || *delayed.Depth != status.DelayedDepth{}) {
		return fmt.Errorf("%s counts %+v delayed messages", r.name, delayed.Depth)
	}
	for _, sub := range report.Subscriptions {
		if sub.Depth == nil || sub.Held+sub.Depth.Backlog+sub.Depth.InRetry > 0 {
			return fmt.Errorf("%s holds %d for %s, whose queues have %+v", r.name, sub.Held, sub.Name, sub.Depth)
		}
	}
	return nil
}

func (r *replica) report() (report status.Report, err error) {
	answer, err := client.Get("http://" + r.admin + "/api/status")
	if err != nil {
		return report, err
	}
	defer answer.Body.Close()
	err = json.NewDecoder(answer.Body).Decode(&report)
	return report, err
}
