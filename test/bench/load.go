package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// opening comes before a body's number, and nowhere else in a body.
	opening = `{"order_id":1`
	// ids starts a body, and takes as many bytes whatever its numbers are.
	ids = opening + `%018d,"customer":"c%03d"`
)

// sampleBody is an order of so many bytes, with the mix of values that real ones have.
func sampleBody(size int) []byte {
	const item = `{"sku":"A-1042","name":"Espresso cup, white","quantity":2,"price":12.5,"gift":false}`
	head := fmt.Sprintf(ids, 0, 0) + `,"region":"eu","items":[` + strings.Repeat(item+",", max(size/len(item+",")-3, 0)) + item + `],"note":"`
	return []byte(head + strings.Repeat("x", max(size-len(head)-3, 0)) + "\"}\n")
}

// appendBody gives each order an id of its own, and one of 1,000 customers at random.
func (t *trial) appendBody(to []byte, n int) []byte {
	start := len(to)
	to = fmt.Appendf(to, ids, n, rand.IntN(1000))
	return append(to, t.body[len(to)-start:]...)
}

func numberOf(body []byte) int {
	n, _ := strconv.Atoi(string(body[len(opening):][:18])) // appendBody wrote it
	return n
}

// allTurns numbers the trial's requests.
func (t *trial) allTurns() <-chan int {
	turns := make(chan int, t.messages/t.batch)
	for n := range cap(turns) {
		turns <- n
	}
	close(turns)
	return turns
}

// flood posts every message as fast as the answers come.
func (t *trial) flood() error { return t.post(t.allTurns()) }

// trickle posts at the pace, however slow the answers are, and tells when each message is due.
func (t *trial) trickle(due func(n int)) error {
	turns := make(chan int, t.messages)
	var posting errgroup.Group
	posting.Go(func() error { return t.post(turns) })
	began := time.Now()
	for n := range t.messages {
		time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / pace)))
		due(n)
		turns <- n
	}
	close(turns)
	return posting.Wait()
}

func (t *trial) post(turns <-chan int) error {
	var senders errgroup.Group
	for range t.connections {
		senders.Go(func() error { return t.send(turns) })
	}
	return senders.Wait()
}

// send writes to a socket itself, because an http.Client would take as much of
// the machine as the gateway does.
func (t *trial) send(turns <-chan int) error {
	conn, err := net.Dial("tcp", t.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	answers, suffix := bufio.NewReader(conn), ""
	if t.batch > 1 {
		suffix = "/batch"
	}
	var request []byte
	for turn := range turns {
		request = fmt.Appendf(request[:0], "POST /publish/order%d%s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n",
			turn%t.kinds, suffix, t.address, t.batch*len(t.body))
		if len(t.tokens) > 0 {
			request = fmt.Appendf(request, "Authorization: Bearer %s\r\n", t.tokens[turn%len(t.tokens)])
		}
		if t.delayOf != nil {
			request = fmt.Appendf(request, "Hopgate-Delay: %dms\r\n", t.delayOf(turn).Milliseconds())
		}
		request = append(request, "\r\n"...)
		for n := range t.batch {
			request = t.appendBody(request, turn*t.batch+n)
		}
		sent := time.Now()
		if _, err := conn.Write(request); err != nil {
			return err
		}
		deliverAt, err := readAccepted(answers, t.onDelayed != nil)
		if err != nil {
			return err
		}
		if t.onDelayed != nil {
			t.onDelayed(turn, sent, deliverAt)
		}
	}
	return nil
}

// readAccepted parses the answer only if its time is wanted.
func readAccepted(answers *bufio.Reader, wantsTime bool) (deliverAt time.Time, err error) {
	response, err := http.ReadResponse(answers, nil)
	if err != nil {
		return deliverAt, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted && response.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(response.Body)
		return deliverAt, fmt.Errorf("%s: %s", response.Status, problem)
	}
	if !wantsTime {
		return deliverAt, nil
	}
	var receipt struct {
		DeliverAt time.Time `json:"deliver_at"`
	}
	if err := json.NewDecoder(response.Body).Decode(&receipt); err != nil || receipt.DeliverAt.IsZero() {
		return deliverAt, errors.Join(err, errors.New("the answer has no deliver_at"))
	}
	return receipt.DeliverAt, nil
}
