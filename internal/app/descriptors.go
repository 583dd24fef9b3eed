package app

import "runtime"

// ownDescriptors is enough for the broker, the files, name look-ups and telemetry.
const ownDescriptors = 64

// adminConnections is the share of the open files for a listener other than the publishers'.
func adminConnections() int { return max(maxOpenFiles()/16, 4) }

// publisherConnections is what is left of the open files once the rest of the gateway has
// what it needs, but at least a quarter of them.
func (a *App) publisherConnections() int {
	routes := a.routes.Load()
	needed := ownDescriptors + adminConnections()
	for _, sub := range routes.Subscriptions {
		needed += sub.Concurrency
	}
	if store := routes.Dedup.Store; store != nil && store.File == "" {
		needed += 20 * runtime.GOMAXPROCS(0) // the Redis client sizes its pools by the processors
	}
	files := maxOpenFiles()
	return max(files-needed, files/4)
}
