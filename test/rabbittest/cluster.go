package rabbittest

import (
	"fmt"
	"slices"
	"strconv"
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
	return c.named(c[0].Eval(`{ok, _, {_, Leader}} = ra:members({%s, node()}, 1000), Leader`, raftName(queue)))
}

// StreamLeader returns the node that leads a stream of the default virtual host.
func (c Cluster) StreamLeader(stream string) (*Node, error) {
	return c.named(c[0].Eval(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<%q>>)), node(amqqueue:get_pid(Q))`, stream))
}

func (c Cluster) named(answer string, err error) (*Node, error) {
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

// WatchLeaders has each follower of a quorum queue watch its leader's node, and returns how many
// did not. RabbitMQ 4.2 drops that watch when a follower finds the same leader again after a
// failure. If no follower has it, none calls an election when the leader is cut off.
func (c Cluster) WatchLeaders() (lapsed int, err error) {
	for _, n := range c {
		answer, err := n.Eval(`Watchers = lists:last(tuple_to_list(sys:get_state(aten_detector))),
			length([gen_server:cast(aten_detector, {register, Leader, Pid})
				|| {Name, _} <- ra_directory:list_registered(quorum_queues), Pid <- [whereis(Name)], is_pid(Pid),
					{_, Leader} <- [ra_leaderboard:lookup_leader(Name)], Leader =/= node(),
					not is_map_key(Pid, maps:get(Leader, Watchers, #{}))])`)
		if err != nil {
			return 0, err
		}
		count, err := strconv.Atoi(answer)
		if err != nil {
			return 0, err
		}
		lapsed += count
	}
	return lapsed, nil
}

// WALCrashed reports whether the process that writes the quorum queues' log has crashed since
// the first call after the node's start. It waits for one that is still reporting its crash.
func (n *Node) WALCrashed() (bool, error) {
	answer, err := n.Eval(`catch sys:statistics(ra_log_wal, get, 15000),
		First = persistent_term:get(first_wal, whereis(ra_log_wal)), persistent_term:put(first_wal, First),
		First =/= whereis(ra_log_wal)`)
	return answer == "true", err
}

// Close kills the nodes and removes their data.
func (c Cluster) Close() {
	for _, n := range slices.Backward(c) {
		n.Close()
	}
}
