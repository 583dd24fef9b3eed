package rabbittest

import (
	"encoding/json"
	"os"
)

// AddVhosts creates virtual hosts that guest may use. RabbitMQ 3.10 has no
// default queue type, and ignores it.
func (n *Node) AddVhosts(defaultQueueType string, names ...string) error {
	type object = map[string]any
	var vhosts, permissions []object
	for _, name := range names {
		vhosts = append(vhosts, object{"name": name, "default_queue_type": defaultQueueType, "metadata": object{"default_queue_type": defaultQueueType}})
		permissions = append(permissions, object{"user": "guest", "vhost": name, "configure": ".*", "write": ".*", "read": ".*"})
	}
	definitions, err := json.Marshal(object{"vhosts": vhosts, "permissions": permissions})
	if err != nil {
		return err
	}
	return n.Import(definitions)
}

// Import loads definitions in RabbitMQ's JSON format, as "rabbitmqctl import_definitions" has the node do.
func (n *Node) Import(definitions []byte) error {
	file, err := os.CreateTemp(n.dir, "*.json")
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(definitions); err != nil {
		return err
	}
	return n.do(`rabbit_definitions:import_raw(element(2, file:read_file(%q)))`, file.Name())
}
