package main

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// fullPipe is a little less than a pipe's 64 KiB, since lines do not fill its pages.
const fullPipe = 56 << 10

// logPipe copies a gateway's standard error to a file, unless it is blocked.
type logPipe struct {
	input    *os.File
	blocked  sync.Mutex
	overflow atomic.Bool // whether a read has found the pipe full
}

func newLogPipe(path string) (*logPipe, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &logPipe{input: input}
	go p.copyLoop(file, output)
	return p, nil
}

func (p *logPipe) copyLoop(to, from *os.File) {
	buffer := make([]byte, 2*fullPipe)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if n >= fullPipe {
			p.overflow.Store(true)
		}
		p.blocked.Lock()
		_, _ = to.Write(buffer[:n]) // it only explains a failure
		p.blocked.Unlock()
	}
}

func (p *logPipe) block() {
	p.blocked.Lock()
	p.overflow.Store(false)
}

// unblock fails if the pipe had room left, for then the gateway was not put to the test.
func (p *logPipe) unblock() error {
	p.blocked.Unlock()
	return await(time.Second, func() error {
		if !p.overflow.Load() {
			return errors.New("the gateway did not log enough to fill the pipe")
		}
		return nil
	})
}
