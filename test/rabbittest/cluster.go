package rabbittest

import (
	"fmt"
	"slices"
	"strings"
)

// Cluster is one or more nodes that share their queues.
type Cluster []*Node

// NewCluster starts so many nodes on loopback, one after another.
func NewCluster(size int) (Cluster, error) { return startAt(slices.Repeat([]place{loopback}, size)) }

func startAt(places []place) (c Cluster, err error) {
	for _, at := range places {
		n, err := join(c, at)
		if err != nil {
			c.Close()
			return nil, err
		}
		c = append(c, n)
	}
	return c, nil
}

// Leader returns the node that leads a quorum queue.
func (c Cluster) Leader(queue string) (*Node, error) {
	answer, err := c[0].Eval(`{ok, _, {_, Leader}} = ra:members({%s, node()}, 1000), Leader`, raftName(queue))
	if err != nil {
		return nil, err
	}
	return c[slices.IndexFunc(c, func(n *Node) bool { return n.Name == strings.Trim(answer, "'") })], nil
}

// Whole fails unless each node sees the others, and all agree on who leads these quorum
// queues and the metadata store.
func (c Cluster) Whole(queues ...string) error {
	var names, views []string
	for _, queue := range queues {
		names = append(names, raftName(queue))
	}
	for _, n := range c {
		view, err := n.Eval(`%d = length(nodes()), true = rabbit:is_running(),
			Store = [rabbitmq_metadata || is_pid(whereis(rabbitmq_metadata))],
			[begin {ok, _, Leader} = ra:members({Name, node()}, 1000), Leader end || Name <- Store ++ [%s]]`,
			len(c)-1, strings.Join(names, ","))
		if err != nil {
			return err
		}
		views = append(views, view)
	}
	if views = slices.Compact(views); len(views) > 1 {
		return fmt.Errorf("the nodes disagree on the leaders: %s", views)
	}
	return nil
}

// Close kills the nodes and removes their data.
func (c Cluster) Close() {
	for _, n := range slices.Backward(c) {
		n.Close()
	}
}
