package amqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// connection is an AMQP connection whose writes never block, and that no delivery can break.
type connection struct {
	*amqp091.Connection
	node   node
	socket *socket
	sieve  *sieve
	closed chan *amqp091.Error
}

var errOtherBroker = errors.New("broker.url has changed")

func (b *Broker) dial(ctx context.Context, node node, role string) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, b.config.DialTimeout)
	defer cancel()

	// The client would put TLS above whatever Dial returns, and the sieve must see plain frames.
	url := node.Reveal()
	uri, err := amqp091.ParseURI(url.String())
	if err != nil {
		return nil, errors.New("it is not an AMQP URL") // the parser's error may quote the password
	}
	tlsConfig, err := tlsFor(node, uri)
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort(uri.Host, cmp.Or(url.Port(), defaultPorts[url.Scheme]))
	url.Scheme, url.Host = "amqp", address

	c := &connection{node: node}
	stopAbort := func() bool { return true }
	settings := amqp091.Config{
		Heartbeat:  b.config.Heartbeat,
		Properties: amqp091.NewConnectionProperties(),
		Dial: func(network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			c.socket = newSocket(conn)
			stopAbort = context.AfterFunc(ctx, c.abort)
			if tlsConfig == nil {
				c.sieve = newSieve(c.socket)
				return c.sieve, nil
			}
			secure := tls.Client(c.socket, tlsConfig)
			c.sieve = newSieve(secure)
			return c.sieve, secure.Handshake()
		},
	}
	settings.Properties.SetClientConnectionName(b.service + " " + role)

	c.Connection, err = amqp091.DialConfig(url.String(), settings)
	inTime := stopAbort() // false if ctx has ended, and so closed the socket
	if !inTime {
		err = errors.New("the node did not finish its handshake within dial_timeout")
	}
	if err != nil {
		if c.socket != nil {
			c.abort()
		}
		return nil, err
	}
	c.sieve.maxSize.Store(int64(c.maxPayload()))
	c.closed = c.NotifyClose(make(chan *amqp091.Error, 1))
	b.followOthers(node)
	return c, nil
}

var defaultPorts = map[string]string{"amqp": "5672", "amqps": "5671"}

// followOthers ends what is still connected under an older broker.url, now that the newer one
// has worked. Otherwise the gateway could publish to one broker and consume from another.
func (b *Broker) followOthers(reached node) {
	if p := b.pool.current.Load(); p != nil && p.conn.node.generation < reached.generation {
		p.end(errOtherBroker)
	}
	if s := b.session.current.Load(); s != nil && s.node.generation < reached.generation {
		s.end(gracefully(errOtherBroker))
	}
	for open := range b.openStreams.Range {
		if conn := open.(*streams).conn; conn.node.generation < reached.generation {
			conn.abort()
		}
	}
}

// tlsFor returns nil for amqp://. Without broker.tls, it goes by the URL's standard parameters.
func tlsFor(node node, uri amqp091.URI) (*tls.Config, error) {
	if node.Scheme() != "amqps" {
		return nil, nil
	}
	if node.tls != nil {
		config := node.tls.Clone()
		config.ServerName = uri.Host
		return config, nil
	}
	config := &tls.Config{ServerName: cmp.Or(uri.ServerName, uri.Host)}
	if uri.CACertFile != "" {
		authorities, err := os.ReadFile(uri.CACertFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(authorities)
	}
	if uri.CertFile != "" && uri.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(uri.CertFile, uri.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// maxPayload is the most that one frame can carry. A message's properties and headers must fit in one.
func (c *connection) maxPayload() int { return c.Config.FrameSize - frameHeadSize - 1 }

var errNoAnswer = errors.New("the broker gave no answer")

// within gives up on a call after a time. Only dropping the connection frees such a call.
func (c *connection) within(limit time.Duration, call func() error) error {
	timer := time.AfterFunc(limit, c.abort)
	err := call()
	inTime := timer.Stop()
	if !inTime {
		return errNoAnswer
	}
	return err
}

// RabbitMQ can stop reading one connection for a minute, while it waits for a channel to end.
// Heartbeats still come. The sign is that no channel opens, which a queue that is down does not cause.
var errNotRead = errors.New("the broker no longer reads the connection")

// stalls waits for answered to close. It returns true instead once nothing has moved for a whole
// limit, so an answer that is only queued behind large messages may take longer. Bytes that have
// reached the system's send buffer no longer count as moving.
func (c *connection) stalls(answered <-chan struct{}, limit time.Duration) bool {
	progress := func() int64 { return c.sieve.passed.Load() + c.socket.sent.Load() }
	for {
		before := progress()
		select {
		case <-answered:
			return false
		case <-time.After(limit):
		}
		if progress() == before {
			return true
		}
	}
}

func (c *connection) abort() { c.socket.Close() }

func (c *connection) isOpen() bool { return !c.IsClosed() && !c.socket.hasFailed() }

// closeTimeout bounds the closing handshake, which a blocked or silent broker never answers.
const closeTimeout = time.Second

func (c *connection) close() {
	_ = c.within(closeTimeout, func() error { return c.CloseDeadline(time.Now().Add(closeTimeout)) }) // the socket closes either way
	c.abort()
}

// closeReason makes an error of what NotifyClose sent, which is nil after a clean close.
func closeReason(err *amqp091.Error) error {
	if err == nil {
		return amqp091.ErrClosed
	}
	return err
}
