package telemetry

import (
	"bufio"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/hopgate/hopgate/test/assert"
)

func pipedOutput(t *testing.T) (*Output, *os.File) {
	reader, writer, err := os.Pipe()
	assert.NoError(t, err)
	t.Cleanup(func() {
		reader.Close()
		writer.Close()
	})
	return NewOutput(writer), reader
}

var line = []byte(strings.Repeat("x", 1023) + "\n")

// flood is how many lines are more than the pipe and the buffers hold.
const flood = 3 * outputBuffer / 1024

func TestAReaderThatKeepsUpGetsEveryLine(t *testing.T) {
	output, reader := pipedOutput(t)
	read := make(chan int64)
	go func() {
		size, _ := io.Copy(io.Discard, reader)
		read <- size
	}()
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range flood {
				_, _ = output.Write(line)
			}
		})
	}
	writers.Wait()
	output.Flush()
	output.file.Close()
	assert.Equal(t, "lines read", assert.Receive(t, "the end of the stream", read)/1024, 4*flood)
}

func TestAStalledReaderIsToldHowManyLinesItMissed(t *testing.T) {
	output, reader := pipedOutput(t)
	before := droppedLines.Load()
	for range flood {
		_, _ = output.Write(line)
	}
	dropped := int(droppedLines.Load() - before)
	if dropped == 0 {
		t.Fatal("no line was dropped")
	}

	lines, read := bufio.NewScanner(reader), 0
	for lines.Scan() && lines.Bytes()[0] == 'x' {
		read++
	}
	var notice struct{ Lines int }
	assert.NoError(t, json.Unmarshal(lines.Bytes(), &notice))
	assert.Equal(t, "lines in the notice", notice.Lines, dropped)
	assert.Equal(t, "lines read or dropped", read+dropped, flood)

	Logger(output, slog.LevelInfo).Info("later")
	lines.Scan()
	assert.Contains(t, "the next line", lines.Text(), `"msg":"later"`)
}
