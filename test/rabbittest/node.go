// Package rabbittest runs private RabbitMQ nodes, on loopback or in network namespaces.
package rabbittest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rabbitmq/amqp091-go"

	"github.com/hopgate/hopgate/test/testkit"
)

// Node is a RabbitMQ node with its own ports and data.
type Node struct {
	Name    string
	Port    int
	TLSPort int // asks for a client certificate
	testkit.Certificates
	Version string

	place
	distPort  int
	dir, sbin string
	env       []string
	server    *testkit.Daemon
	// The first node of a cluster chooses the cookie. The first on each host owns the port mapper.
	epmd     *testkit.Daemon
	epmdPort int
	cookie   string
}

const settings = `listeners.tcp.1 = %s
listeners.ssl.1 = %s
ssl_options.cacertfile = %s
ssl_options.certfile = %s
ssl_options.keyfile = %s
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
log.console = true
log.console.level = warning
log.file = false
`

const joining = `cluster_formation.peer_discovery_backend = classic_config
cluster_formation.classic_config.nodes.1 = %s
cluster_formation.classic_config.nodes.2 = %s
`

// noBusyWait keeps an idle node off the processors that the tests need.
const noBusyWait = "+sbwt none +sbwtdcpu none +sbwtdio none"

// promptDeadLetters has a retry move again after 5 s, and not 180 s, if its queue did not confirm it.
const promptDeadLetters = " -rabbit dead_letter_worker_publisher_confirm_timeout 5000"

// New starts a node, from $RABBITMQ_SBIN or else from what scripts/rabbitmq finds or installs.
func New() (*Node, error) { return join(nil, loopback) }

// join starts a node beside those that run.
func join(others Cluster, at place) (n *Node, err error) {
	n = &Node{Name: fmt.Sprintf("rabbit%d@%s", len(others)+1, at.host), place: at}
	n.Port, n.TLSPort, n.distPort = testkit.FreePort(), testkit.FreePort(), testkit.FreePort()
	if n.sbin, err = findRabbitMQ(); err != nil {
		return nil, err
	}
	if n.dir, err = os.MkdirTemp("", "hopgate-rabbitmq-"); err != nil {
		return nil, err
	}
	if err = n.configure(others); err == nil {
		err = n.Start()
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func findRabbitMQ() (string, error) {
	if sbin := os.Getenv("RABBITMQ_SBIN"); sbin != "" {
		return filepath.Abs(sbin)
	}
	return testkit.Locate("rabbitmq")
}

func (n *Node) configure(others Cluster) (err error) {
	if n.Certificates, err = testkit.WriteCertificates(n.dir); err != nil {
		return err
	}
	config := fmt.Appendf(nil, settings, n.Addr(), n.address(n.TLSPort), n.CA, n.Cert, n.Key)
	if n.namespace != "" {
		config = append(config, apartSettings...)
	}
	erlang := noBusyWait + " -kernel inet_dist_use_interface {" + strings.ReplaceAll(n.ip, ".", ",") + "}"
	n.epmdPort, n.cookie = testkit.FreePort(), rand.Text()
	if len(others) > 0 {
		n.epmdPort, n.cookie = others[0].epmdPort, others[0].cookie
		config = fmt.Appendf(config, joining, others[0].Name, n.Name)
	}
	n.env = append(os.Environ(),
		"HOME="+n.dir,
		"PATH="+filepath.Join(n.sbin, "../../../bin")+":"+os.Getenv("PATH"), // conda-forge's Erlang
		"ERL_EPMD_ADDRESS="+n.ip,
		fmt.Sprint("ERL_EPMD_PORT=", n.epmdPort),
		fmt.Sprint("RABBITMQ_DIST_PORT=", n.distPort),
		fmt.Sprint("RABBITMQ_USE_LONGNAME=", n.namespace != ""),
		"RABBITMQ_NODENAME="+n.Name,
		"RABBITMQ_MNESIA_BASE="+n.path("data"),
		"RABBITMQ_LOG_BASE="+n.dir,
		"RABBITMQ_PID_FILE="+n.path("pid"),
		"RABBITMQ_CONFIG_FILE="+n.path("rabbitmq.conf"),
		"RABBITMQ_CONF_ENV_FILE="+n.path("rabbitmq-env.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+n.path("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+n.path("plugins"),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="+erlang+promptDeadLetters,
		"RABBITMQ_CTL_ERL_ARGS="+erlang,
	)
	err = errors.Join(
		os.WriteFile(n.path("rabbitmq.conf"), config, 0o600),
		os.WriteFile(n.path(".erlang.cookie"), []byte(n.cookie), 0o400),
		os.WriteFile(n.path("plugins"), []byte("[].\n"), 0o600),
	)
	if err != nil || len(others) > 0 && n.namespace == "" {
		return err
	}
	// Erlang would otherwise start a port mapper that stays behind.
	if n.epmd, err = testkit.StartDaemon(n.env, nil, n.inside("epmd")...); err != nil {
		return err
	}
	return n.epmd.Await(testkit.ReachableAt(n.address(n.epmdPort)))
}

func (n *Node) path(name string) string { return filepath.Join(n.dir, name) }

func (n *Node) address(port int) string { return net.JoinHostPort(n.ip, strconv.Itoa(port)) }

// Addr is the host and port for AMQP.
func (n *Node) Addr() string { return n.address(n.Port) }

// URL is the address of the default virtual host.
func (n *Node) URL() string { return "amqp://guest:guest@" + n.Addr() + "/" }

// Start boots a stopped node, and waits until it takes connections.
func (n *Node) Start() error {
	output, err := os.OpenFile(n.OutputFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	if n.server, err = testkit.StartDaemon(n.env, output, n.inside(filepath.Join(n.sbin, "rabbitmq-server"))...); err != nil {
		return err
	}
	err = n.server.Await(func() error {
		conn, err := amqp091.Dial(n.URL())
		if err != nil {
			return err
		}
		n.Version = fmt.Sprint(conn.Properties["version"])
		return conn.Close()
	})
	if err != nil {
		return fmt.Errorf("RabbitMQ in %s: %w\n%s", n.sbin, err, n.Output())
	}
	return nil
}

// OutputFile is where the node prints.
func (n *Node) OutputFile() string { return n.path("output") }

// Output is what the node has printed.
func (n *Node) Output() []byte {
	printed, _ := os.ReadFile(n.OutputFile()) // it only explains another failure
	return printed
}

// Signal sends a signal to the node's own process.
func (n *Node) Signal(signal syscall.Signal) error {
	text, err := os.ReadFile(n.path("pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return err
	}
	return syscall.Kill(pid, signal)
}

// Stop shuts the node down in good order, and keeps its data.
func (n *Node) Stop() error {
	if err := n.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	<-n.server.Exited()
	return nil
}

// Kill ends the node at once, and keeps its data.
func (n *Node) Kill() { n.server.Kill() }

// Ctl runs rabbitmqctl on the node.
func (n *Node) Ctl(args ...string) (string, error) {
	command := slices.Concat(n.inside(filepath.Join(n.sbin, "rabbitmqctl"), "--silent"), args)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = n.env
	output, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("rabbitmqctl %s: %w\n%s%s", args, err, output, failed.Stderr)
	}
	return string(output), err
}

// Close kills the node and removes its data.
func (n *Node) Close() {
	for _, daemon := range []*testkit.Daemon{n.server, n.epmd} {
		if daemon != nil {
			daemon.Kill()
		}
	}
	os.RemoveAll(n.dir)
}
