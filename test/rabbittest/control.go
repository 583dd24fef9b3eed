package rabbittest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Eval returns the value of an Erlang expression on the node. It takes milliseconds, where
// rabbitmqctl takes a second of processor time to start.
func (n *Node) Eval(format string, args ...any) (string, error) {
	program := filepath.Join(n.sbin, "../../erlang/bin/erl_call") // conda-forge's
	if _, err := os.Stat(program); err != nil {
		program = "erl_call"
	}
	expression := fmt.Sprintf(format, args...)
	cmd := exec.Command(program, "-address", n.address(n.distPort), "-R", "-timeout", "20", "-e")
	cmd.Env, cmd.Stdin = n.env, strings.NewReader(expression+".\n")
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("erl_call to %s: %w: %s", n.Name, err, output)
	}
	value, ok := strings.CutPrefix(strings.TrimSpace(string(output)), "{ok, ")
	if !ok {
		return "", fmt.Errorf("%s answers %.50q with %.200s", n.Name, expression, output)
	}
	return strings.TrimSuffix(value, "}"), nil
}

// do evaluates a call that must return ok.
func (n *Node) do(format string, args ...any) error {
	_, err := n.Eval("ok = "+format, args...)
	return err
}

// SetMemoryLimit sets the share of the machine's memory at which the node raises its alarm.
func (n *Node) SetMemoryLimit(share string) error {
	return n.do(`vm_memory_monitor:set_vm_memory_high_watermark(%s)`, share)
}

// SetDiskLimit sets the free space, such as 50MB, below which the node raises its alarm.
func (n *Node) SetDiskLimit(size string) error {
	return n.do(`rabbit_disk_monitor:set_disk_free_limit(%q)`, size)
}

// SetPolicy sets a policy, given as JSON, for the default virtual host's queues that match.
func (n *Node) SetPolicy(name, pattern, definition string) error {
	return n.do(`rabbit_policy:parse_set(<<"/">>, <<%q>>, <<%q>>, <<%q>>, 0, <<"queues">>, <<"guest">>)`, name, pattern, definition)
}

// ClearPolicy undoes SetPolicy.
func (n *Node) ClearPolicy(name string) error {
	return n.do(`rabbit_policy:delete(<<"/">>, <<%q>>, <<"guest">>)`, name)
}

// StopMember stops this node's copy of a quorum queue, and nothing else.
func (n *Node) StopMember(queue string) error {
	return n.do(`ra:stop_server(quorum_queues, {%s, node()})`, raftName(queue))
}

// StartMember undoes StopMember.
func (n *Node) StartMember(queue string) error {
	return n.do(`ra:restart_server(quorum_queues, {%s, node()})`, raftName(queue))
}

// Lead asks a quorum queue's leader to hand over to this node. [Cluster.Leader] tells whether it has.
func (n *Node) Lead(queue string) error {
	_, err := n.Eval(`Member = {%s, node()}, ra:transfer_leadership(Member, Member)`, raftName(queue))
	return err
}

// raftName is the atom for a quorum queue of the default virtual host.
func raftName(queue string) string { return "'%2F_" + queue + "'" }
