package rabbittest

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
)

// place is where a node runs.
type place struct {
	host, ip  string
	namespace string // or "" for this program's own
}

var loopback = place{host: "localhost", ip: "127.0.0.1"}

// apartSettings lets guest in from another address. Only nodes with Mnesia heed pause_minority.
const apartSettings = `loopback_users = none
cluster_partition_handling = pause_minority
`

// inside returns a command line that runs in the place.
func (p place) inside(command ...string) []string {
	if p.namespace == "" {
		return command
	}
	return append([]string{"ip", "netns", "exec", p.namespace}, command...)
}

// Isolated returns a command line that runs with no network but a loopback of its own.
// It has its own /run too, so the namespaces that it makes end with its last process.
func Isolated(command ...string) ([]string, error) {
	prefix := []string{"unshare", "--net", "--mount", "sh", "-c", `mount -t tmpfs tmpfs /run && ip link set lo up && exec "$@"`, "sh"}
	if output, err := exec.Command(prefix[0], append(prefix[1:], "true")...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("cannot make a network namespace, which needs Linux, root, unshare and ip (from iproute2): %w\n%s", err, output)
	}
	return slices.Concat(prefix, command), nil
}

// NewClusterApart starts each node in a network namespace of its own, on a bridge that joins
// them to each other and to this program. This program must have been started by [Isolated].
func NewClusterApart(size int) (Cluster, error) {
	if links, err := net.Interfaces(); err != nil || slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		return nil, errors.Join(errors.New("this network is not a private one, so it is left as it is"), err)
	}
	steps := []string{"link add name nodes type bridge", "address add 10.0.0.1/24 dev nodes", "link set dev nodes up"}
	var places []place
	for i := range size {
		name, address := fmt.Sprint("node", i+1), fmt.Sprint("10.0.0.", i+11)
		places = append(places, place{host: address, ip: address, namespace: name})
		steps = append(steps,
			"netns add "+name,
			"link add name "+name+" type veth peer name eth0 netns "+name,
			"link set dev "+name+" master nodes up",
			"-n "+name+" address add "+address+"/24 dev eth0",
			"-n "+name+" link set dev eth0 up",
			"-n "+name+" link set dev lo up",
		)
	}
	if err := ip(steps); err != nil {
		return nil, err
	}
	return startAt(places)
}

// CutOff drops all traffic between a node of [NewClusterApart] and its peers. Clients still reach it.
func (c Cluster) CutOff(n *Node) error { return c.blackholes("add", n) }

// Heal undoes CutOff.
func (c Cluster) Heal(n *Node) error { return c.blackholes("delete", n) }

func (c Cluster) blackholes(verb string, n *Node) error {
	if n.namespace == "" {
		return fmt.Errorf("%s has no network of its own", n.Name)
	}
	const step = "-n %s route %s blackhole %s"
	var steps []string
	for _, peer := range c {
		if peer != n {
			steps = append(steps, fmt.Sprintf(step, n.namespace, verb, peer.ip), fmt.Sprintf(step, peer.namespace, verb, n.ip))
		}
	}
	return ip(steps)
}

func ip(steps []string) error {
	for _, step := range steps {
		if output, err := exec.Command("ip", strings.Fields(step)...).CombinedOutput(); err != nil {
			return fmt.Errorf("ip %s: %w\n%s", step, err, output)
		}
	}
	return nil
}
