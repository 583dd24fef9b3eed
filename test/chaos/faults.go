package main

import (
	"math/rand/v2"
	"slices"

	"github.com/hopgate/hopgate/test/rabbittest"
)

// fault does some harm, and returns what ends it.
type fault struct {
	name   string
	target target
	traits trait
	inject injection
}

type injection func(*world, *rand.Rand) (end func() error, err error)

// target is what a fault harms. A round has one fault at most for each, injected in
// this order and ended in the reverse, since the first four need every node.
type target int

const (
	theLog target = iota
	theTopology
	aQueue
	theResources
	theReceiver
	theStore
	theRoutes
	theNetwork
	aGateway
	aNode
	theCluster
)

type trait int

const (
	local           trait = 1 << iota // it concerns only subscriptions other than the bystander
	alone                             // it has its round to itself
	ownsBroker                        // it shares a round only with faults of the receiver and the store
	silent                            // only missing heartbeats give it away
	slow                              // it takes many times as long as most, and so comes less often
	brief                             // it must end within model.RolloutTime, after which the gateways rightly give up
	needsThreeNodes                   // a run with another number leaves it out
	needsRelease                      // it runs the released gateway
)

var faults = []fault{
	{"log-blocked", theLog, 0, blockLog},
	{"delete-tier", theTopology, local, deleting(theQueue("billing.retry.0"))},
	{"delete-dlq", theTopology, local, deleting(theQueue("billing.dlq"))},
	{"delete-dlx", theTopology, local, deleting(theExchange("billing.dlx"))},
	{"delivery-limit", theTopology, local, limitDeliveries},
	{"unreadable-message", aQueue, local, publishUnreadable},
	{"no-majority", aQueue, local | ownsBroker | slow | needsThreeNodes, loseMajority},
	{"memory-alarm", theResources, 0, alarm((*rabbittest.Node).SetMemoryLimit, "0.0001", "0.6")},
	{"disk-alarm", theResources, 0, alarm((*rabbittest.Node).SetDiskLimit, "1000000GB", "50MB")},
	{"full-queue", theResources, local, fillQueue},
	{"receiver-hangs", theReceiver, local, inMood(hanging)},
	{"receiver-resets", theReceiver, local, inMood(resetting)},
	{"receiver-babbles", theReceiver, local, inMood(babbling)},
	{"redis-stops", theStore, local, stopRedis},
	{"reload", theRoutes, 0, reload},
	{"key-rotation", theRoutes, brief, rotateKey},
	{"connections-cut", theNetwork, 0, cut},
	{"connections-silent", theNetwork, silent | slow, silence},
	{"gateway-sigkill", aGateway, 0, killGateway},
	{"gateway-sigterm", aGateway, 0, terminateGateway},
	{"no-majority-restart", aGateway, alone | slow | needsThreeNodes, restartWithoutMajority},
	{"rolling-upgrade", aGateway, alone | slow | needsRelease, upgrade},
	{"leader-sigkill", aNode, 0, killLeader},
	{"leader-sigstop", aNode, slow, freezeLeader},
	{"rolling-restart", aNode, slow, restartNodes},
	{"partition-used-node", theCluster, alone | needsThreeNodes, partition(usedNode)},
	{"partition-unused-node", theCluster, alone | needsThreeNodes, partition(unusedNode)},
	{"partition-stream-leader", theCluster, alone | needsThreeNodes, partition(streamLeader)},
}

func (f fault) is(t trait) bool { return f.traits&t != 0 }

func (f fault) tolerates(other fault) bool {
	if f.is(brief) && other.target == aNode { // a node can take minutes to start
		return false
	}
	return !f.is(alone) && (!f.is(ownsBroker) || other.target == theReceiver || other.target == theStore)
}

func hasTarget(among []fault, targets ...target) bool {
	return slices.ContainsFunc(among, func(f fault) bool { return slices.Contains(targets, f.target) })
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// itself is the end of a fault that the gateways must get over unaided.
func itself() error { return nil }
