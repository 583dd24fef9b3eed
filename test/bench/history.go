package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
)

var withHistory = gateway{top: "history: {}"}

// traceAmongAll publishes every message before it delivers any, and then traces the first. So
// each search has to read the whole stream.
func traceAmongAll(t *trial) error {
	g := gateway{top: "service: traced\nhistory: {}", message: "correlation_id: body.order_id"}
	if err := throughput(g)(t); err != nil {
		return err
	}
	correlation := fmt.Sprintf("1%018d", 0)
	find := exec.Command(t.gateway, "trace", "--correlation", correlation, "--json", "-c", t.path("routes.yaml"))
	find.Env = t.env
	output, err := find.Output()
	var found struct{ Records []struct{ ID string } }
	if err := errors.Join(err, json.Unmarshal(output, &found)); err != nil || len(found.Records) != 2 {
		return errors.Join(err, fmt.Errorf("the trace is not a publish and a delivery: %s", output))
	}
	byID, idErr := t.runCommand("trace", found.Records[0].ID, "--full")
	byCorrelation, correlationErr := t.runCommand("trace", "--correlation", correlation)
	t.figures[traceByID], t.figures[traceByCorrelation] = byID.elapsed.Seconds()*1e3, byCorrelation.elapsed.Seconds()*1e3
	t.figures[traceMemory] = float64(max(byID.peakKiB, byCorrelation.peakKiB)) / 1024
	return errors.Join(idErr, correlationErr)
}
